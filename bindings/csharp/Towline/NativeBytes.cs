using System.Runtime.InteropServices;

namespace Towline;

/// <summary>Bytes on their way to or from a stream. There may be more than an array can hold.</summary>
internal sealed unsafe class NativeBytes : IDisposable
{
    private const int Piece = 1 << 16;

    public byte* Data { get; private set; }

    public long Length { get; private set; }

    public void Resize(long length)
    {
        Data = (byte*)NativeMemory.Realloc(Data, checked((nuint)length));
        Length = length;
    }

    public void ReadToEnd(Stream source)
    {
        // One byte is spare, so that finding the end does not take twice the room.
        Resize(source.CanSeek ? Math.Max(source.Length - source.Position, 0) + 1 : Piece);
        long filled = 0;
        while (source.Read(PieceAt(filled)) is int count and > 0)
        {
            filled += count;
            if (filled == Length) Resize(2 * Length);
        }
        Resize(filled);
    }

    public void WriteTo(Stream destination)
    {
        for (long written = 0; written < Length; written += Piece) destination.Write(PieceAt(written));
    }

    public void Dispose()
    {
        NativeMemory.Free(Data);
        Data = null;
        Length = 0;
    }

    private Span<byte> PieceAt(long offset) => new(Data + offset, (int)Math.Min(Length - offset, Piece));
}

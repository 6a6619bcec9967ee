using System.Numerics;

namespace Towline;

/// <summary>
/// An array or a number, for a formula or a kernel. Like a literal, a number takes the precision of
/// the arrays that it meets.
/// </summary>
public readonly struct Argument
{
    internal readonly ArrayView View;

    private Argument(ArrayView view) => View = view;

    /// <summary>Passes an array of any rank.</summary>
    public static implicit operator Argument(Array array) => new(array);

    /// <summary>Passes an array that Towline allocated.</summary>
    public static implicit operator Argument(NativeArray array) => new(array);

    /// <summary>Passes a view.</summary>
    public static implicit operator Argument(ArrayView view) => new(view);

    /// <summary>Passes a truth value.</summary>
    public static implicit operator Argument(bool value) =>
        new(Number(value ? 1 : 0).WithFlags(Native.TOW_ARRAY_LOGICAL));

    /// <summary>Passes an integer.</summary>
    public static implicit operator Argument(long value) => new(Number(value));

    /// <summary>Passes a real number.</summary>
    public static implicit operator Argument(double value) => new(Number(value));

    /// <summary>Passes a complex number.</summary>
    public static implicit operator Argument(Complex value) => new(Number(value));

    /// <summary>Passes a complex number.</summary>
    public static implicit operator Argument(ComplexF value) => new(Number(value));

    private static ArrayView Number<T>(T value) =>
        ArrayView.Of(new[] { value }).At(0, 0).WithFlags(Native.TOW_ARRAY_WEAK);
}

/// <summary>Holds any number of arguments, and their names, in place for a call.</summary>
internal sealed class Holds : IDisposable
{
    private readonly List<Hold> holds = [];
    private readonly List<nint> texts = [];

    public tow_array Add(Argument argument)
    {
        holds.Add(new Hold(argument.View, out tow_array array));
        return array;
    }

    public tow_named_array Add((string Name, Argument Value) named)
    {
        ArgumentNullException.ThrowIfNull(named.Name, nameof(named));
        texts.Add(Text.Allocate(named.Name, nameof(named)));
        return new tow_named_array { name = texts[^1], array = Add(named.Value) };
    }

    public void Dispose()
    {
        holds.ForEach(hold => hold.Dispose());
        texts.ForEach(System.Runtime.InteropServices.Marshal.FreeCoTaskMem);
    }
}

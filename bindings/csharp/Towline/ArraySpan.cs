using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Towline;

/// <summary>
/// An array as an argument of a call, which pins it for exactly that long and does not copy it. Arrays
/// of any rank, spans, <see cref="ArrayView"/> and <see cref="NativeArray"/> all convert to it.
/// </summary>
public readonly unsafe ref struct ArraySpan
{
    /// <summary>A span's view has no owner, and its offset counts from the origin.</summary>
    internal readonly ArrayView View;
    private readonly ref byte origin;

    private ArraySpan(ref byte origin, ArrayView view)
    {
        this.origin = ref origin;
        View = view;
    }

    /// <summary>Whether its memory can be kept in place after the call.</summary>
    internal bool CanBeHeld => View.Owner is not null || Unsafe.IsNullRef(ref origin);

    /// <summary>Passes a view.</summary>
    public static implicit operator ArraySpan(ArrayView view) => new(
        ref view.Owner is Array array ? ref MemoryMarshal.GetArrayDataReference(array) : ref Unsafe.NullRef<byte>(),
            view);

    /// <summary>Passes an array of any rank.</summary>
    public static implicit operator ArraySpan(Array array) => ArrayView.Of(array);

    /// <summary>Passes an array that Towline allocated.</summary>
    public static implicit operator ArraySpan(NativeArray array) => ArrayView.Of(array);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(float[] vector) => ArrayView.Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Span<float> vector) => Of(vector);

    /// <summary>Passes a vector that is never written.</summary>
    public static implicit operator ArraySpan(ReadOnlySpan<float> vector) => Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(double[] vector) => ArrayView.Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Span<double> vector) => Of(vector);

    /// <summary>Passes a vector that is never written.</summary>
    public static implicit operator ArraySpan(ReadOnlySpan<double> vector) => Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(ComplexF[] vector) => ArrayView.Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Span<ComplexF> vector) => Of(vector);

    /// <summary>Passes a vector that is never written.</summary>
    public static implicit operator ArraySpan(ReadOnlySpan<ComplexF> vector) => Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Complex[] vector) => ArrayView.Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Span<Complex> vector) => Of(vector);

    /// <summary>Passes a vector that is never written.</summary>
    public static implicit operator ArraySpan(ReadOnlySpan<Complex> vector) => Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(int[] vector) => ArrayView.Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Span<int> vector) => Of(vector);

    /// <summary>Passes a vector that is never written.</summary>
    public static implicit operator ArraySpan(ReadOnlySpan<int> vector) => Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(long[] vector) => ArrayView.Of(vector);

    /// <summary>Passes a vector.</summary>
    public static implicit operator ArraySpan(Span<long> vector) => Of(vector);

    /// <summary>Passes a vector that is never written.</summary>
    public static implicit operator ArraySpan(ReadOnlySpan<long> vector) => Of(vector);

    /// <summary>A span as a vector.</summary>
    public static ArraySpan Of<T>(Span<T> elements) where T : unmanaged => new(
        ref Unsafe.As<T, byte>(ref MemoryMarshal.GetReference(elements)),
        new ArrayView(null, ArrayView.Contiguous(typeof(T), [elements.Length])));

    /// <summary>A span as a vector that is never written.</summary>
    public static ArraySpan Of<T>(ReadOnlySpan<T> elements) where T : unmanaged => new(
        ref Unsafe.As<T, byte>(ref MemoryMarshal.GetReference(elements)),
        new ArrayView(null, ArrayView.Contiguous(typeof(T), [elements.Length])).AsReadOnly());

    /// <summary>A span or any other vector as a matrix, which must hold all of its elements.</summary>
    public static ArraySpan Matrix(ArraySpan elements, long rows, long columns, Order order = Order.RowMajor) =>
        elements.Reshape([rows, columns], order);

    /// <inheritdoc cref="ArrayView.Reshape"/>
    public ArraySpan Reshape(long[] shape, Order order = Order.RowMajor) => new(ref origin, View.Reshape(shape, order));

    /// <inheritdoc cref="ArrayView.Slice"/>
    public ArraySpan Slice(int axis, long first, long count, long step = 1) =>
        new(ref origin, View.Slice(axis, first, count, step));

    /// <summary>What a <c>fixed</c> statement pins: null, unless the memory is the collector's or a span's.</summary>
    internal ref byte GetPinnableReference() => ref origin;

    /// <summary>Lends the array to the library, given what <c>fixed</c> gave.</summary>
    internal Loan Lend(byte* pinned) => new(View, pinned);

    internal readonly ref struct Loan
    {
        public readonly tow_array Array;
        private readonly Hold open;

        public Loan(scoped in ArrayView view, byte* pinned)
        {
            Array = view.Layout;
            if (view.Owner is BufferHandle) open = new Hold(view, out Array);
            Array.data += (nint)pinned;
        }

        public void Dispose() => open.Dispose();
    }
}

namespace Towline;

/// <summary>
/// A contiguous array that Towline allocated, aligned to 256 bytes and not initialised. It is freed
/// on disposal, once running calls have finished, or when it and all its views have been collected.
/// </summary>
public abstract unsafe class NativeArray : IDisposable
{
    private protected NativeArray(Type type, long[] shape, Order order, int memory, Options? options)
    {
        ArgumentNullException.ThrowIfNull(shape);
        using var call = new Call(options);
        fixed (long* lengths = shape)
        {
            int status = Native.tow_allocate(call.Context, Elements.CodeOf(type), shape.Length, lengths, (int)order,
                memory, out BufferHandle handle, in call.Raw);
            Handle = handle;
            call.Finish(status);
        }
        tow_array layout = default;
        TowlineException.Check(Native.tow_buffer_view(Handle.DangerousGetHandle(), ref layout));
        layout.data = 0;
        View = new ArrayView(Handle, layout);
        Length = shape.Aggregate(1L, (product, length) => product * length);
        Handle.Weigh(Length * Elements.SizeOf(layout.dtype));
    }

    /// <summary>The whole array, from which to take slices.</summary>
    public ArrayView View { get; }

    /// <summary>The length of each axis.</summary>
    public long[] Shape => View.Shape;

    /// <summary>The number of elements.</summary>
    public long Length { get; }

    /// <summary>The first element's address, for other libraries. Keep the array alive while they use it.</summary>
    public nint Address
    {
        get
        {
            using var open = new Hold(View, out tow_array array);
            return array.data;
        }
    }

    private protected BufferHandle Handle { get; }

    /// <summary>Frees the memory. Using the array or a view of it then throws.</summary>
    public void Dispose()
    {
        Handle.Dispose();
        GC.SuppressFinalize(this);
    }
}

/// <summary>An array on a GPU.</summary>
public sealed class DeviceArray<T>(long[] shape, Order order = Order.RowMajor, Options? options = null)
    : NativeArray(typeof(T), shape, order, Native.TOW_MEMORY_DEVICE, options) where T : unmanaged
{
    /// <summary>The GPU that holds it, such as "cuda:0".</summary>
    public string Device => $"cuda:{View.Layout.device}";

    /// <summary>Copies the elements to the host, with the last index running fastest.</summary>
    public T[] ToArray()
    {
        var elements = new T[Length];
        Arrays.Copy(this, ArrayView.Of(elements).Reshape(Shape));
        return elements;
    }
}

/// <summary>
/// An array outside the collector's heap. Pinned, it reaches the GPU without staging. It needs no GPU.
/// </summary>
public sealed unsafe class HostArray<T>(long[] shape, bool pinned = true, Order order = Order.RowMajor,
    Options? options = null)
    : NativeArray(typeof(T), shape, order, pinned ? Native.TOW_MEMORY_PINNED : Native.TOW_MEMORY_HOST, options)
    where T : unmanaged
{
    /// <summary>
    /// The elements in the order in which they are stored. The collector cannot see a span of such
    /// memory, so from now on only <see cref="NativeArray.Dispose"/> frees it.
    /// </summary>
    public Span<T> AsSpan() => AsSpan(0, checked((int)Length));

    /// <inheritdoc cref="AsSpan()"/>
    [System.Diagnostics.CodeAnalysis.SuppressMessage("Usage", "CA1816",
        Justification = "A span may outlive this object.")]
    public Span<T> AsSpan(long start, int length)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(start);
        ArgumentOutOfRangeException.ThrowIfGreaterThan(length, Length - start);
        GC.SuppressFinalize(Handle);
        return new Span<T>((T*)Address + start, length);
    }
}

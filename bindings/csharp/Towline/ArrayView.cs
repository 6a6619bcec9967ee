namespace Towline;

/// <summary>
/// Some or all of an array, in any shape and order, with no copy. A view keeps its array alive, and
/// can be stored. Its methods refuse anything that would reach outside the array.
/// </summary>
public readonly unsafe struct ArrayView
{
    /// <summary>A managed array, a buffer's handle, or null for memory that Towline cannot hold.</summary>
    internal readonly object? Owner;

    /// <summary>Its data is the offset from the start of the owner.</summary>
    internal readonly tow_array Layout;

    internal ArrayView(object? owner, in tow_array layout) => (Owner, Layout) = (owner, layout);

    /// <summary>The length of each axis.</summary>
    public long[] Shape
    {
        get
        {
            tow_array layout = Layout;
            return new Span<long>(layout.shape, layout.rank).ToArray();
        }
    }

    /// <summary>Views a whole array of any rank, such as <c>double[]</c> or <c>Complex[,]</c>.</summary>
    public static implicit operator ArrayView(Array array) => Of(array);

    /// <summary>Views a whole array that Towline allocated.</summary>
    public static implicit operator ArrayView(NativeArray array) => Of(array);

    /// <summary>Views a whole array of any rank, such as <c>double[]</c> or <c>Complex[,]</c>.</summary>
    public static ArrayView Of(Array array)
    {
        ArgumentNullException.ThrowIfNull(array);
        Span<long> shape = stackalloc long[array.Rank];
        for (int axis = 0; axis < shape.Length; ++axis) shape[axis] = array.GetLength(axis);
        return new(array, Contiguous(array.GetType().GetElementType()!, shape));
    }

    /// <summary>Views a whole array that Towline allocated.</summary>
    public static ArrayView Of(NativeArray array)
    {
        ArgumentNullException.ThrowIfNull(array);
        return array.View;
    }

    /// <summary>Views host or device memory that someone else owns, and must keep while it is in use.</summary>
    /// <param name="address">The address of the element whose indices are all zero.</param>
    /// <param name="shape">The length of each axis.</param>
    /// <param name="strides">The step along each axis in bytes, of any sign; null for row-major order.</param>
    public static ArrayView FromAddress<T>(nint address, long[] shape, long[]? strides = null) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(shape);
        tow_array layout = Contiguous(typeof(T), shape);
        layout.data = address;
        layout.memory = Native.TOW_MEMORY_AUTO;
        if (strides is not null && strides.Length != shape.Length)
        {
            throw new ArgumentException("There must be one stride for each axis.", nameof(strides));
        }
        strides.AsSpan().CopyTo(new Span<long>(layout.strides, layout.rank));
        return new(null, layout);
    }

    /// <summary>A vector's elements in another shape, which must hold them all.</summary>
    public ArrayView Reshape(long[] shape, Order order = Order.RowMajor)
    {
        ArgumentNullException.ThrowIfNull(shape);
        if (Layout.rank != 1) throw new InvalidOperationException("Only a vector can be reshaped.");
        tow_array layout = Layout;
        long count = LayOut(ref layout, shape, order, Layout.strides[0]);
        return count == Layout.shape[0]
            ? new(Owner, layout)
            : throw new ArgumentException($"The shape has {count} elements, not {Layout.shape[0]}.", nameof(shape));
    }

    /// <summary>Exchanges the last two axes.</summary>
    public ArrayView Transpose()
    {
        if (Layout.rank < 2) throw new InvalidOperationException("A vector has no transpose; use NewAxis.");
        tow_array layout = Layout;
        new Span<long>(layout.shape, layout.rank)[^2..].Reverse();
        new Span<long>(layout.strides, layout.rank)[^2..].Reverse();
        return new(Owner, layout);
    }

    /// <summary>Takes <paramref name="count"/> places along an axis. A step of 0 repeats one place.</summary>
    public ArrayView Slice(int axis, long first, long count, long step = 1)
    {
        RequireAxis(axis, Layout.rank);
        long length = Layout.shape[axis];
        Int128 last = first + (Int128)(count - 1) * step;
        if (count < 0 || (count > 0 && (first < 0 || first >= length || last < 0 || last >= length)))
        {
            throw new ArgumentOutOfRangeException(nameof(count), $"The slice does not fit in a length of {length}.");
        }
        tow_array layout = Layout;
        if (count > 0) layout.data += (nint)(first * layout.strides[axis]);
        if (count > 1) layout.strides[axis] *= step;
        layout.shape[axis] = count;
        return new(Owner, layout);
    }

    /// <summary>Fixes one index and drops its axis: <c>At(1, j)</c> is a matrix's column j.</summary>
    public ArrayView At(int axis, long index)
    {
        tow_array layout = Slice(axis, index, 1).Layout;
        for (--layout.rank; axis < layout.rank; ++axis)
        {
            layout.shape[axis] = layout.shape[axis + 1];
            layout.strides[axis] = layout.strides[axis + 1];
        }
        return new(Owner, layout);
    }

    /// <summary>Inserts an axis of length 1: <c>NewAxis(1)</c> makes a vector a column.</summary>
    public ArrayView NewAxis(int axis)
    {
        RequireAxis(axis, Layout.rank + 1);
        RequireRank(Layout.rank + 1);
        tow_array layout = Layout;
        for (int later = layout.rank++; later > axis; --later)
        {
            layout.shape[later] = layout.shape[later - 1];
            layout.strides[later] = layout.strides[later - 1];
        }
        layout.shape[axis] = 1;
        layout.strides[axis] = 0;
        return new(Owner, layout);
    }

    /// <summary>A view that is refused as an output, and never overwritten.</summary>
    public ArrayView AsReadOnly() => WithFlags(Native.TOW_ARRAY_READ_ONLY);

    internal ArrayView WithFlags(int flags)
    {
        tow_array layout = Layout;
        layout.flags |= (uint)flags;
        return new(Owner, layout);
    }

    internal static tow_array Contiguous(Type type, scoped ReadOnlySpan<long> shape)
    {
        var layout = new tow_array { dtype = Elements.CodeOf(type), memory = Native.TOW_MEMORY_HOST };
        LayOut(ref layout, shape, Order.RowMajor, Elements.SizeOf(layout.dtype));
        return layout;
    }

    /// <summary>Sets the shape and strides, and gives the number of elements.</summary>
    private static long LayOut(ref tow_array layout, ReadOnlySpan<long> shape, Order order, long stride)
    {
        RequireRank(shape.Length);
        if (order is not (Order.RowMajor or Order.ColumnMajor)) throw new ArgumentOutOfRangeException(nameof(order));
        layout.rank = shape.Length;
        long count = 1;
        for (int step = 0; step < shape.Length; ++step)
        {
            int axis = order == Order.RowMajor ? shape.Length - 1 - step : step;
            ArgumentOutOfRangeException.ThrowIfNegative(shape[axis], nameof(shape));
            layout.shape[axis] = shape[axis];
            layout.strides[axis] = checked(count * stride);
            count = checked(count * shape[axis]);
        }
        return count;
    }

    private static void RequireAxis(int axis, int axes)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(axis);
        ArgumentOutOfRangeException.ThrowIfGreaterThanOrEqual(axis, axes);
    }

    private static void RequireRank(int rank) =>
        ArgumentOutOfRangeException.ThrowIfGreaterThan(rank, Native.TOW_MAX_RANK);
}

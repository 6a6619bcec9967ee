namespace Towline;

/// <summary>Copying and pinning.</summary>
public static unsafe class Arrays
{
    /// <summary>Copies between arrays of one shape and type, in any layouts and memories.</summary>
    public static void Copy(ArraySpan source, ArraySpan destination, Options? options = null)
    {
        using var call = new Call(options);
        fixed (byte* pinnedSource = source, pinnedDestination = destination)
        {
            using ArraySpan.Loan from = source.Lend(pinnedSource), to = destination.Lend(pinnedDestination);
            call.Finish(Native.tow_copy(call.Context, in from.Array, in to.Array, in call.Raw));
        }
    }

    /// <summary>Copies an array to a GPU, keeping its storage order.</summary>
    /// <exception cref="DeviceException">There is no GPU.</exception>
    public static DeviceArray<T> ToDevice<T>(ArraySpan source, Options? options = null) where T : unmanaged
    {
        tow_array from = source.View.Layout;
        bool byColumns = from.rank > 1 && Math.Abs(from.strides[0]) < Math.Abs(from.strides[from.rank - 1]);
        var result = new DeviceArray<T>(source.View.Shape, byColumns ? Order.ColumnMajor : Order.RowMajor, options);
        try
        {
            Copy(source, result, options);
            return result;
        }
        catch
        {
            result.Dispose();
            throw;
        }
    }

    /// <inheritdoc cref="ToDevice{T}(ArraySpan, Options?)"/>
    public static DeviceArray<T> ToDevice<T>(T[] source, Options? options = null) where T : unmanaged =>
        ToDevice<T>(ArrayView.Of(source), options);

    /// <inheritdoc cref="ToDevice{T}(ArraySpan, Options?)"/>
    public static DeviceArray<T> ToDevice<T>(T[,] source, Options? options = null) where T : unmanaged =>
        ToDevice<T>(ArrayView.Of(source), options);

    /// <inheritdoc cref="ToDevice{T}(ArraySpan, Options?)"/>
    public static DeviceArray<T> ToDevice<T>(T[,,] source, Options? options = null) where T : unmanaged =>
        ToDevice<T>(ArrayView.Of(source), options);

    /// <summary>
    /// Pins an array for the collector and for the GPU, so that transfers skip staging, until the
    /// result is disposed of or collected. Pinning twice is fine, and so is having no GPU.
    /// </summary>
    public static IDisposable Pin(ArrayView array, Context? context = null)
    {
        var pin = new PinHandle(array);
        try
        {
            pin.Start(context);
            return pin;
        }
        catch
        {
            pin.Dispose();
            throw;
        }
    }

    private sealed class PinHandle : Handle
    {
        private readonly Hold hold;
        private readonly tow_array array;
        private bool counted;

        public PinHandle(ArrayView view)
        {
            hold = new Hold(view, out array);
            SetHandle(1);
        }

        public void Start(Context? context)
        {
            using var open = new Hold(context?.Handle);
            using var call = new Call(null);
            int status = Native.tow_pin(open.Number, in array, in call.Raw);
            counted = status >= 0;
            call.Finish(status);
        }

        protected override int Release()
        {
            int status = counted ? Native.tow_unpin(in array) : Native.TOW_OK;
            hold.Dispose();
            return status;
        }
    }
}

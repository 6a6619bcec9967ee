using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Towline;

/// <summary>One call's options as C takes them, and all that they point at.</summary>
internal readonly unsafe ref struct Call
{
    public readonly tow_options Raw;
    private readonly Hold context, codes;
    private readonly Relay? relay;

    public Call(Options? options)
    {
        Raw.size = sizeof(tow_options);
        if (options is null) return;
        options.CancellationToken.ThrowIfCancellationRequested();
        Raw.flags = (options.OverwriteA ? Native.TOW_OVERWRITE_A : 0)
            | (options.UnitDiagonal ? Native.TOW_UNIT_DIAGONAL : 0)
            | (options.KeepOtherTriangle ? Native.TOW_KEEP_OTHER_TRIANGLE : 0);
        Raw.assume_a = (int)options.AssumeA;
        Raw.triangle = (int)options.Triangle;
        Raw.index_base = options.IndexBase;
        Raw.stream = options.Stream;
        Raw.precision = (int)options.Precision;
        Raw.check = (int)options.Check;
        if (options.Tolerance == 0) // C would take it for none.
        {
            throw new ArgumentException("The tolerance is 0, but must be above 0 and below 1.", nameof(options));
        }
        Raw.tolerance = options.Tolerance ?? 0;
        Raw.method = (int)options.Method;
        try
        {
            context = new Hold(options.Context?.Handle);
            Raw.device = Text.Allocate(options.Device, nameof(options));
            if (options.Status is ArrayView view)
            {
                codes = new Hold(view, out tow_array array);
                Raw.status = (tow_array*)NativeMemory.Alloc((nuint)sizeof(tow_array));
                *Raw.status = array;
            }
            if (options.Progress is null && !options.CancellationToken.CanBeCanceled) return;
            relay = new Relay(options);
            Raw.progress = &Listen;
            Raw.progress_data = GCHandle.ToIntPtr(GCHandle.Alloc(relay));
        }
        catch
        {
            Dispose();
            throw;
        }
    }

    public nint Context => context.Number;

    /// <summary>Throws or warns as the status asks.</summary>
    public void Finish(int status)
    {
        ExceptionDispatchInfo? fromFill = status < 0 ? Filler.TakeThrown() : null;
        (fromFill ?? relay?.Thrown)?.Throw();
        TowlineException.Check(status);
    }

    /// <summary>The report is read first, because a warning's handler may call the library.</summary>
    public Report? Finish(int status, bool wantsReport)
    {
        Report? report = wantsReport ? Runtime.LastReport() : null;
        Finish(status);
        return report;
    }

    public void Dispose()
    {
        context.Dispose();
        codes.Dispose();
        NativeMemory.Free(Raw.status);
        Marshal.FreeCoTaskMem(Raw.device);
        if (Raw.progress_data != 0) GCHandle.FromIntPtr(Raw.progress_data).Free();
    }

    // An exception that crossed the library would end the process.
    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static int Listen(double fraction, nint data)
    {
        var relay = (Relay)GCHandle.FromIntPtr(data).Target!;
        try
        {
            relay.Options.Progress?.Report(fraction);
            // At 1 the outputs are written, and it is too late to cancel.
            if (fraction < 1) relay.Options.CancellationToken.ThrowIfCancellationRequested();
            return 0;
        }
        catch (Exception exception)
        {
            relay.Thrown ??= ExceptionDispatchInfo.Capture(exception);
            return 1;
        }
    }

    private sealed record Relay(Options Options)
    {
        public ExceptionDispatchInfo? Thrown { get; set; }
    }
}

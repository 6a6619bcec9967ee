namespace Towline;

/// <summary>A status of the C interface. Warnings are positive and errors are negative.</summary>
public enum Status
{
    /// <summary>Success.</summary>
    Ok = Native.TOW_OK,
    /// <summary>Warning: the matrix is singular to working precision.</summary>
    IllConditioned = Native.TOW_WARNING_ILL_CONDITIONED,
    /// <summary>Warning: the residual may be large, or is above the tolerance.</summary>
    Inaccurate = Native.TOW_WARNING_INACCURATE,
    /// <summary>Warning: the memory works, as ordinary memory.</summary>
    NotPinned = Native.TOW_WARNING_NOT_PINNED,
    /// <summary>Warning: the LU factors are complete, but a pivot is zero.</summary>
    ZeroPivot = Native.TOW_WARNING_SINGULAR,
    /// <summary>Warning: a formula ran as written, but looks like a mistake.</summary>
    Doubtful = Native.TOW_WARNING_DOUBTFUL,
    /// <summary>An argument has a wrong value.</summary>
    Argument = Native.TOW_ERROR_ARGUMENT,
    /// <summary>An array has a wrong shape.</summary>
    Shape = Native.TOW_ERROR_SHAPE,
    /// <summary>An array has a wrong element type.</summary>
    Type = Native.TOW_ERROR_TYPE,
    /// <summary>An input holds a NaN or an infinity.</summary>
    NotFinite = Native.TOW_ERROR_NOT_FINITE,
    /// <summary>A pivot is exactly zero.</summary>
    Singular = Native.TOW_ERROR_SINGULAR,
    /// <summary>The inputs are finite, but the result is not.</summary>
    Overflow = Native.TOW_ERROR_OVERFLOW,
    /// <summary>A device reset has ended the object.</summary>
    Handle = Native.TOW_ERROR_HANDLE,
    /// <summary>The host or the GPU is full, or the context's limit is reached.</summary>
    OutOfMemory = Native.TOW_ERROR_OUT_OF_MEMORY,
    /// <summary>The device cannot be used.</summary>
    Device = Native.TOW_ERROR_DEVICE,
    /// <summary>A fault has ended this process's use of the GPU.</summary>
    DeviceLost = Native.TOW_ERROR_DEVICE_LOST,
    /// <summary>The call was cancelled.</summary>
    Cancelled = Native.TOW_ERROR_CANCELLED,
    /// <summary>A valid request that this version cannot serve.</summary>
    Unsupported = Native.TOW_ERROR_UNSUPPORTED,
    /// <summary>A bug in Towline.</summary>
    Internal = Native.TOW_ERROR_INTERNAL,
    /// <summary>A formula or a kernel is not valid.</summary>
    Compile = Native.TOW_ERROR_COMPILE,
    /// <summary>A matrix that must be positive definite is not.</summary>
    NotPositiveDefinite = Native.TOW_ERROR_NOT_POSITIVE_DEFINITE,
    /// <summary>The iteration for eigenvalues or singular values did not converge.</summary>
    NoConvergence = Native.TOW_ERROR_NO_CONVERGENCE,
}

/// <summary>A failure for which .NET has no exception of its own.</summary>
public class TowlineException(Status status, string message) : Exception(message)
{
    /// <summary>What kind of failure it is.</summary>
    public Status Status { get; } = status;

    /// <summary>Throws for an error, and raises <see cref="Runtime.Warning"/> for a warning.</summary>
    internal static void Check(int code)
    {
        if (code == Native.TOW_OK) return;
        var status = (Status)code;
        string message = Native.tow_last_error();
        if (code > 0)
        {
            Runtime.Warn(status, message);
            return;
        }
        throw status switch
        {
            Status.Argument or Status.Shape => new ArgumentException(message),
            Status.Type => new ArrayTypeMismatchException(message),
            Status.NotFinite => new NotFiniteNumberException(message),
            Status.Singular or Status.Overflow or Status.NotPositiveDefinite or Status.NoConvergence =>
                new LinAlgException(status, message),
            Status.OutOfMemory => new InsufficientMemoryException(message),
            Status.Handle or Status.Device or Status.DeviceLost => new DeviceException(status, message),
            Status.Unsupported => new NotSupportedException(message),
            Status.Compile => new CompileException(message),
            _ => new TowlineException(status, message),
        };
    }
}

/// <summary>The matrix is singular or not positive definite, a result overflows, or an iteration fails.</summary>
public sealed class LinAlgException(Status status, string message) : TowlineException(status, message);

/// <summary>The device cannot be used, or no longer holds the data. The message gives the cure.</summary>
public sealed class DeviceException(Status status, string message) : TowlineException(status, message);

/// <summary>A formula or a kernel is not valid. The message points at the place.</summary>
public sealed class CompileException(string message) : TowlineException(Status.Compile, message);

/// <summary>A warning from a call whose outputs are valid.</summary>
public sealed class WarningEventArgs(Status status, string message) : EventArgs
{
    /// <summary>What kind of warning it is.</summary>
    public Status Status { get; } = status;

    /// <summary>What happened, and where.</summary>
    public string Message { get; } = message;
}

namespace Towline;

/// <summary>Dense linear algebra on the GPU, or on the CPU where there is none.</summary>
public static unsafe partial class LinAlg
{
    /// <summary>Solves a x = b, into an array of the caller's.</summary>
    /// <param name="a">An n x n matrix, or a stack of them along leading axes.</param>
    /// <param name="b">A vector of n elements, or an n x k matrix, of a's element type; or a stack.</param>
    /// <param name="x">Receives the solution. It is not written after an error, and may be b.</param>
    /// <param name="options">The device, progress, cancellation and the like.</param>
    /// <exception cref="LinAlgException">The matrix is singular, or the solution overflows.</exception>
    /// <exception cref="ArgumentException">The shapes do not fit.</exception>
    /// <exception cref="ArrayTypeMismatchException">The element types differ, or are integers.</exception>
    /// <exception cref="NotFiniteNumberException">An input holds a NaN or an infinity.</exception>
    /// <exception cref="DeviceException">The device that was asked for cannot be used.</exception>
    public static void Solve(ArraySpan a, ArraySpan b, ArraySpan x, Options? options = null) =>
        Run(a, b, x, options, wantsReport: false);

    /// <summary>Solves a x = b into an array of the caller's, and reports how.</summary>
    public static void Solve(ArraySpan a, ArraySpan b, ArraySpan x, out Report report, Options? options = null) =>
        report = Run(a, b, x, options, wantsReport: true)!;

    /// <summary>Solves a x = b, and returns x in the shape of b.</summary>
    public static T[] Solve<T>(ArraySpan a, T[] b, Options? options = null) where T : unmanaged =>
        (T[])SolveLike(a, b, options, wantsReport: false, out _);

    /// <inheritdoc cref="Solve{T}(ArraySpan, T[], Options?)"/>
    public static T[,] Solve<T>(ArraySpan a, T[,] b, Options? options = null) where T : unmanaged =>
        (T[,])SolveLike(a, b, options, wantsReport: false, out _);

    /// <inheritdoc cref="Solve{T}(ArraySpan, T[], Options?)"/>
    public static T[,,] Solve<T>(ArraySpan a, T[,,] b, Options? options = null) where T : unmanaged =>
        (T[,,])SolveLike(a, b, options, wantsReport: false, out _);

    /// <summary>Solves a x = b, returns x in the shape of b, and reports how.</summary>
    public static T[] Solve<T>(ArraySpan a, T[] b, out Report report, Options? options = null) where T : unmanaged =>
        (T[])SolveLike(a, b, options, wantsReport: true, out report!);

    /// <inheritdoc cref="Solve{T}(ArraySpan, T[], out Report, Options?)"/>
    public static T[,] Solve<T>(ArraySpan a, T[,] b, out Report report, Options? options = null) where T : unmanaged =>
        (T[,])SolveLike(a, b, options, wantsReport: true, out report!);

    /// <inheritdoc cref="Solve{T}(ArraySpan, T[], out Report, Options?)"/>
    public static T[,,] Solve<T>(ArraySpan a, T[,,] b, out Report report, Options? options = null)
        where T : unmanaged =>
        (T[,,])SolveLike(a, b, options, wantsReport: true, out report!);

    /// <summary>Solves a x = b, and leaves x on the GPU that holds b.</summary>
    public static DeviceArray<T> Solve<T>(ArraySpan a, DeviceArray<T> b, Options? options = null) where T : unmanaged
    {
        DeviceArray<T> x = Results.Like(b, options);
        try
        {
            Solve(a, b, x, options);
            return x;
        }
        catch
        {
            x.Dispose();
            throw;
        }
    }

    /// <summary>
    /// Factors a matrix, to solve with it many times. With <see cref="Options.OverwriteA"/> the factors
    /// may be kept in the matrix, unless it is a span: it stays pinned, and must be left alone.
    /// </summary>
    public static Factorization Factor(ArraySpan a, Options? options = null) =>
        new(a, options, wantsReport: false, out _);

    /// <summary>Factors a matrix, and reports how.</summary>
    public static Factorization Factor(ArraySpan a, out Report report, Options? options = null) =>
        new(a, options, wantsReport: true, out report!);

    private static Array SolveLike(ArraySpan a, Array b, Options? options, bool wantsReport, out Report? report)
    {
        Array x = Results.Like(b);
        report = Run(a, b, x, options, wantsReport);
        return x;
    }

    private static Report? Run(ArraySpan a, ArraySpan b, ArraySpan x, Options? options, bool wantsReport)
    {
        using var call = new Call(options);
        fixed (byte* pinnedA = a, pinnedB = b, pinnedX = x)
        {
            using ArraySpan.Loan matrix = a.Lend(pinnedA), sides = b.Lend(pinnedB), solution = x.Lend(pinnedX);
            return call.Finish(
                Native.tow_solve(call.Context, in matrix.Array, in sides.Array, in solution.Array, in call.Raw),
                    wantsReport);
        }
    }
}

/// <summary>Room for a result, of the same kind as an argument.</summary>
internal static class Results
{
    // Quicker than making an array by reflection, and a right-hand side is small beside its solve.
    public static Array Like(Array b)
    {
        ArgumentNullException.ThrowIfNull(b);
        return (Array)b.Clone();
    }

    public static DeviceArray<T> Like<T>(DeviceArray<T> b, Options? options) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(b);
        return new DeviceArray<T>(b.Shape, options: new Options { Device = b.Device, Context = options?.Context });
    }
}

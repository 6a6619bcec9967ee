namespace Towline;

/// <summary>The precision in which a matrix is factored. All three are as accurate.</summary>
public enum Precision
{
    /// <summary>Whichever is faster for the problem.</summary>
    Auto = Native.TOW_PRECISION_AUTO,
    /// <summary>The array's own.</summary>
    Full = Native.TOW_PRECISION_FULL,
    /// <summary>Single precision, with the solution refined afterwards.</summary>
    Mixed = Native.TOW_PRECISION_MIXED,
}

/// <summary>What a solve checks.</summary>
public enum Check
{
    /// <summary>Finite values, conditioning and accuracy.</summary>
    Full = Native.TOW_CHECK_FULL,
    /// <summary>Only shapes, types and exactly zero pivots.</summary>
    None = Native.TOW_CHECK_NONE,
    /// <summary>A compressed solve estimates its residual from random rows. Anything else is checked in full.</summary>
    Sampled = Native.TOW_CHECK_SAMPLED,
}

/// <summary>How an <see cref="Operator"/> is factored.</summary>
public enum SolveMethod
{
    /// <summary>Whichever suits the problem. Without a tolerance that is <see cref="Dense"/>.</summary>
    Auto = Native.TOW_METHOD_AUTO,
    /// <summary>With all its entries stored.</summary>
    Dense = Native.TOW_METHOD_DENSE,
    /// <summary>With blocks of low rank. It needs a tolerance, and ignores the precision.</summary>
    Compressed = Native.TOW_METHOD_COMPRESSED,
}

/// <summary>What the caller knows of a matrix. Only the entries that such a matrix needs are read.</summary>
public enum Assumption
{
    /// <summary>Nothing.</summary>
    General = Native.TOW_ASSUME_GENERAL,
    /// <summary>It is Hermitian and positive definite.</summary>
    PositiveDefinite = Native.TOW_ASSUME_POSITIVE_DEFINITE,
    /// <summary>It equals its transpose, even if it is complex.</summary>
    Symmetric = Native.TOW_ASSUME_SYMMETRIC,
    /// <summary>It equals its conjugate transpose.</summary>
    Hermitian = Native.TOW_ASSUME_HERMITIAN,
    /// <summary>It is zero outside one triangle. Only Solve, Inv and MatrixPower take this and the next two.</summary>
    Triangular = Native.TOW_ASSUME_TRIANGULAR,
    /// <summary>It is zero off its diagonal.</summary>
    Diagonal = Native.TOW_ASSUME_DIAGONAL,
    /// <summary>It is zero off its diagonal and the two beside that.</summary>
    Tridiagonal = Native.TOW_ASSUME_TRIDIAGONAL,
}

/// <summary>The triangle of a matrix that is read, with the diagonal.</summary>
public enum MatrixTriangle
{
    /// <summary>The upper one in solving and factoring, and the lower in Cholesky and the decompositions.</summary>
    Default = Native.TOW_TRIANGLE_DEFAULT,
    /// <summary>The lower one.</summary>
    Lower = Native.TOW_TRIANGLE_LOWER,
    /// <summary>The upper one.</summary>
    Upper = Native.TOW_TRIANGLE_UPPER,
}

/// <summary>Settings for one call. Each call ignores those that do not apply to it.</summary>
public sealed record Options
{
    /// <summary>"auto", "cpu", "cuda" or "cuda:1". The default is the context's. Only "auto" falls back.</summary>
    public string? Device { get; init; }

    /// <summary>The default is the one that this thread has entered, or else the process's.</summary>
    public Context? Context { get; init; }

    /// <summary>The precision in which to factor.</summary>
    public Precision Precision { get; init; }

    /// <summary>What to check.</summary>
    public Check Check { get; init; }

    /// <summary>
    /// For an operator or its factors: each column has |b - a x| / |b| at most this, in the 2-norm, or the call
    /// warns. The default is the accuracy of a dense solve, or the tolerance that the factors were made with.
    /// </summary>
    public double? Tolerance { get; init; }

    /// <summary>How to factor an operator.</summary>
    public SolveMethod Method { get; init; }

    /// <summary>Allows the call to work in the matrix, whose contents are then unspecified.</summary>
    public bool OverwriteA { get; init; }

    /// <summary>What is known of the matrix, for solving, factoring, Inv, Svd and Pinv.</summary>
    public Assumption AssumeA { get; init; }

    /// <summary>The triangle that is read, where only one is.</summary>
    public MatrixTriangle Triangle { get; init; }

    /// <summary>Makes SolveTriangular take ones for the diagonal, unread.</summary>
    public bool UnitDiagonal { get; init; }

    /// <summary>Writes a Cholesky factor without its zeros.</summary>
    public bool KeepOtherTriangle { get; init; }

    /// <summary>Where pivots, and places in messages, count from: 0, or 1 as in LAPACK.</summary>
    public int IndexBase { get; init; }

    /// <summary>
    /// An int array of a stack's shape, which receives each system's <see cref="Towline.Status"/>. A system
    /// that fails then throws nothing, and gets NaN.
    /// </summary>
    public ArrayView? Status { get; init; }

    /// <summary>The CUDA stream that produced the device arrays. Without one, the call waits for the GPU.</summary>
    public nint Stream { get; init; }

    /// <summary>Receives the fraction done, on the calling thread. If it throws, the call stops.</summary>
    public IProgress<double>? Progress { get; init; }

    /// <summary>Stops the call with an <see cref="OperationCanceledException"/>.</summary>
    public CancellationToken CancellationToken { get; init; }
}

/// <summary>Where an operation ran, how and why.</summary>
/// <param name="Status">How it ended.</param>
/// <param name="Device">Such as "cpu" or "cuda:0"; empty if the call failed before choosing.</param>
/// <param name="Method">Such as "lu", "mixed lu" or "compressed lu".</param>
/// <param name="Reason">Why this device and this method.</param>
/// <param name="Seconds">The length of the call.</param>
/// <param name="Rcond">The estimated reciprocal condition number in the 1-norm, or NaN.</param>
/// <param name="RefinementSteps">The corrections made to a mixed-precision or compressed solution.</param>
public sealed record Report(
    Status Status, string Device, string Method, string Reason, double Seconds, double Rcond, long RefinementSteps)
{
    /// <summary>
    /// As LAPACK's info, for one matrix: the first pivot that was zero, or in a Cholesky factor not
    /// positive, counted from 1. Zero if there was none.
    /// </summary>
    public long FailedPivot { get; init; }

    /// <summary>
    /// With a tolerance, the largest |b - a x| / |b| of any column. <see cref="Reason"/> says whether it was
    /// measured, bounded or estimated. NaN if there is none.
    /// </summary>
    public double Residual { get; init; } = double.NaN;

    /// <summary>Such as "cuda:0, lu, 0.21 s, rcond 3.1e-05".</summary>
    public override string ToString()
    {
        string rcond = double.IsNaN(Rcond) ? "" : FormattableString.Invariant($", rcond {Rcond:0.0e+00}");
        string residual = double.IsNaN(Residual) ? "" : FormattableString.Invariant($", residual {Residual:0.0e+00}");
        string seconds = Seconds.ToString(Seconds < 10 ? "g2" : "f0",
            System.Globalization.CultureInfo.InvariantCulture);
        return $"{Device}, {Method}, {seconds} s{rcond}{residual}";
    }
}

using System.Numerics;

namespace Towline;

/// <summary>A norm of a matrix. The negative ones take the smallest sum or singular value for the largest.</summary>
public enum MatrixNorm
{
    /// <summary>The largest sum of a column's sizes.</summary>
    One = Native.TOW_NORM_1,
    /// <summary>The largest singular value.</summary>
    Two = Native.TOW_NORM_2,
    /// <summary>The largest sum of a row's sizes.</summary>
    Infinity = Native.TOW_NORM_INFINITY,
    /// <summary>The root of the sum of the squared sizes.</summary>
    Frobenius = Native.TOW_NORM_FROBENIUS,
    /// <summary>The sum of the singular values.</summary>
    Nuclear = Native.TOW_NORM_NUCLEAR,
    /// <summary>The smallest sum of a column's sizes.</summary>
    MinusOne = Native.TOW_NORM_MINUS_1,
    /// <summary>The smallest singular value.</summary>
    MinusTwo = Native.TOW_NORM_MINUS_2,
    /// <summary>The smallest sum of a row's sizes.</summary>
    MinusInfinity = Native.TOW_NORM_MINUS_INFINITY,
}

// The operations that write into the caller's arrays, in any memory. Each takes stacks; the shapes
// below are those of one m x n matrix, and k is the smaller of m and n.
public static partial class LinAlg
{
    /// <summary>Solves op(a) x = b, where a is the triangle that the options name.</summary>
    public static void SolveTriangular(ArraySpan a, ArraySpan b, ArraySpan x, Transpose transpose = Transpose.None,
        Options? options = null) =>
        Operands.Pass(options,
            p => Native.tow_solve_triangular(p.Context, (int)transpose, in p[0], in p[1], in p[2], in p.Options),
            a, b, x);

    /// <summary>c = alpha op(a) op(b) + beta c, with the shapes of NumPy's matmul. By default c = a b.</summary>
    public static void Matmul(ArraySpan a, ArraySpan b, ArraySpan c, Complex? alpha = null,
        Complex? beta = null, Transpose transposeA = Transpose.None,
        Transpose transposeB = Transpose.None, Options? options = null) =>
        Operands.Pass(options,
            p => Native.tow_matmul(p.Context, (int)transposeA, (int)transposeB, in p[0], in p[1], in p[2], in p[3],
                in p[4], in p.Options),
            Operands.Number(alpha), a, b, Operands.Number(beta), c);

    /// <summary>The product of matrices, in the cheapest order. The first and the last may be vectors.</summary>
    public static unsafe void MultiDot(Argument[] arrays, ArraySpan product, Options? options = null)
    {
        ArgumentNullException.ThrowIfNull(arrays);
        using var holds = new Holds();
        tow_array[] chain = Array.ConvertAll(arrays, holds.Add);
        Operands.Pass(options, p =>
        {
            fixed (tow_array* first = chain)
            {
                return Native.tow_multi_dot(p.Context, chain.Length, first, in p[0], in p.Options);
            }
        }, product);
    }

    /// <summary>A power of a square matrix. A negative exponent starts from the inverse, with its checks.</summary>
    public static void MatrixPower(ArraySpan a, long exponent, ArraySpan power, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_matrix_power(p.Context, in p[0], exponent, in p[1], in p.Options),
            a, power);

    /// <summary>Inverts a matrix, with the checks of a solve.</summary>
    public static void Inv(ArraySpan a, ArraySpan inverse, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_inv(p.Context, in p[0], in p[1], in p.Options), a, inverse);

    /// <summary>Writes each matrix's determinant, in its element type.</summary>
    public static void Det(ArraySpan a, ArraySpan det, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_det(p.Context, in p[0], in p[1], in p.Options), a, det);

    /// <summary>Writes each determinant as sign * exp(logAbsDet), which is real and of a's precision.</summary>
    public static void Slogdet(ArraySpan a, ArraySpan sign, ArraySpan logAbsDet, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_slogdet(p.Context, in p[0], in p[1], in p[2], in p.Options),
            a, sign, logAbsDet);

    /// <summary>LAPACK's getrf, with k pivots of int or long, counted from <see cref="Options.IndexBase"/>.</summary>
    public static void LuFactor(ArraySpan a, ArraySpan lu, ArraySpan pivots, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_lu_factor(p.Context, in p[0], in p[1], in p[2], in p.Options),
            a, lu, pivots);

    /// <summary>Solves op(a) x = b with factors and pivots as LuFactor gives them.</summary>
    public static void LuSolve(ArraySpan lu, ArraySpan pivots, ArraySpan b, ArraySpan x,
        Transpose transpose = Transpose.None, Options? options = null) =>
        Operands.Pass(options,
            p => Native.tow_lu_solve(p.Context, (int)transpose, in p[0], in p[1], in p[2], in p[3], in p.Options),
            lu, pivots, b, x);

    /// <summary>a = L L^H from the lower triangle, or U^H U if the options name the upper.</summary>
    public static void Cholesky(ArraySpan a, ArraySpan factor, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_cholesky(p.Context, in p[0], in p[1], in p.Options), a, factor);

    /// <summary>Solves a x = b with the factor that Cholesky gives for the same options.</summary>
    public static void CholeskySolve(ArraySpan factor, ArraySpan b, ArraySpan x, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_cholesky_solve(p.Context, in p[0], in p[1], in p[2], in p.Options),
            factor, b, x);

    /// <summary>a = q r, with q of m x k and r of k x n, or m x m and m x n. q may be <c>default</c>.</summary>
    public static void Qr(ArraySpan a, ArraySpan q, ArraySpan r, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_qr(p.Context, in p[0], in p[1], in p[2], in p.Options), a, q, r);

    /// <summary>QR in the layout of LAPACK's geqrf: reflectors is m x n, and tau has k elements.</summary>
    public static void QrReflectors(ArraySpan a, ArraySpan reflectors, ArraySpan tau, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_qr_reflectors(p.Context, in p[0], in p[1], in p[2], in p.Options),
            a, reflectors, tau);

    /// <summary>The shortest x that minimises |b - a x|, for any shape and rank.</summary>
    /// <param name="a">An m x n matrix.</param>
    /// <param name="b">A vector of m elements, or a matrix of m rows.</param>
    /// <param name="x">Receives the solution, which has n rows.</param>
    /// <param name="residuals">If given, receives |b - a x|^2 for each column, real and of a's precision.</param>
    /// <param name="rank">If given, receives the rank, as an int or long.</param>
    /// <param name="s">If given, receives the k singular values, real and of a's precision.</param>
    /// <param name="cutoff">Singular values up to this times the largest count as zero.</param>
    /// <param name="options">The device, progress, cancellation and the like.</param>
    public static void Lstsq(ArraySpan a, ArraySpan b, ArraySpan x, ArraySpan residuals = default,
        ArraySpan rank = default, ArraySpan s = default, double? cutoff = null, Options? options = null) =>
        Operands.Pass(options,
            p => Native.tow_lstsq(p.Context, in p[0], in p[1], in p[2], in p[3], in p[4], in p[5], in p[6],
                in p.Options),
            a, b, Operands.Number(cutoff), x, residuals, rank, s);

    /// <summary>
    /// a v = w v for a Hermitian a, or a v = w b v for a positive definite b. The eigenvalues ascend, and are
    /// real and of a's precision. The eigenvectors are columns.
    /// </summary>
    public static void Eigh(ArraySpan a, ArraySpan eigenvalues, ArraySpan eigenvectors, ArraySpan b = default,
        Options? options = null) =>
        Operands.Pass(options, p => Native.tow_eigh(p.Context, in p[0], in p[1], in p[2], in p[3], in p.Options),
            a, b, eigenvalues, eigenvectors);

    /// <summary>The eigenvalues alone of a Hermitian a, or of a v = w b v.</summary>
    public static void Eigvalsh(ArraySpan a, ArraySpan eigenvalues, ArraySpan b = default, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_eigvalsh(p.Context, in p[0], in p[1], in p[2], in p.Options),
            a, b, eigenvalues);

    /// <summary>A part of what Eigh gives: of the eigenvalues between two limits, those from a number on.</summary>
    /// <param name="a">A Hermitian n x n matrix.</param>
    /// <param name="eigenvalues">Has any p places, which are real and of a's precision.</param>
    /// <param name="eigenvectors">If given, is n x p.</param>
    /// <param name="first">Counts from <see cref="Options.IndexBase"/>. By default it is the lowest.</param>
    /// <param name="low">The eigenvalues are above this.</param>
    /// <param name="high">They are at most this.</param>
    /// <param name="count">Receives how many there are, as an int or long. Either limit needs it.</param>
    /// <param name="b">If given, a positive definite matrix.</param>
    /// <param name="type">With b: 1 for a v = w b v, 2 for a b v = w v, and 3 for b a v = w v.</param>
    /// <param name="options">The device, the triangle and the like.</param>
    public static void EighSubset(ArraySpan a, ArraySpan eigenvalues, ArraySpan eigenvectors = default,
        long? first = null, double low = double.NegativeInfinity, double high = double.PositiveInfinity,
        ArraySpan count = default, ArraySpan b = default, int type = 1, Options? options = null) =>
        Operands.Pass(options,
            p => Native.tow_eigh_subset(p.Context, in p[0], in p[1], type, low, high, first ?? p.Options.index_base,
                in p[2], in p[3], in p[4], in p.Options),
            a, b, eigenvalues, eigenvectors, count);

    /// <summary>a v = w v for any square a. Both outputs are complex and of a's precision.</summary>
    public static void Eig(ArraySpan a, ArraySpan eigenvalues, ArraySpan eigenvectors, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_eig(p.Context, in p[0], in p[1], in p[2], in p.Options),
            a, eigenvalues, eigenvectors);

    /// <summary>The eigenvalues alone, which are complex and of a's precision.</summary>
    public static void Eigvals(ArraySpan a, ArraySpan eigenvalues, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_eigvals(p.Context, in p[0], in p[1], in p.Options), a, eigenvalues);

    /// <summary>
    /// a = u diag(s) vh. The k singular values descend, and are real and of a's precision. u is m x k or m x m,
    /// and vh is k x n or n x n; either may be <c>default</c>.
    /// </summary>
    public static void Svd(ArraySpan a, ArraySpan u, ArraySpan s, ArraySpan vh, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_svd(p.Context, in p[0], in p[1], in p[2], in p[3], in p.Options),
            a, u, s, vh);

    /// <summary>The n x m pseudo-inverse. Singular values up to cutoff times the largest count as zero.</summary>
    public static void Pinv(ArraySpan a, ArraySpan inverse, double? cutoff = null, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_pinv(p.Context, in p[0], in p[1], in p[2], in p.Options),
            a, Operands.Number(cutoff), inverse);

    /// <summary>Writes each matrix's condition number, which is real and of a's precision.</summary>
    public static void Cond(ArraySpan a, ArraySpan cond, MatrixNorm norm = MatrixNorm.Two, Options? options = null) =>
        Operands.Pass(options, p => Native.tow_cond(p.Context, in p[0], (int)norm, in p[1], in p.Options), a, cond);

    /// <summary>
    /// Writes, as an int or long, how many singular values are above both absolute and relative times the
    /// largest. With neither, relative is epsilon times the larger of m and n.
    /// </summary>
    public static void MatrixRank(ArraySpan a, ArraySpan rank, double? absolute = null, double? relative = null,
        Options? options = null) =>
        Operands.Pass(options,
            p => Native.tow_matrix_rank(p.Context, in p[0], in p[1], in p[2], in p[3], in p.Options),
            a, Operands.Number(absolute), Operands.Number(relative), rank);

    /// <summary>Writes each matrix's norm, which is real and of a's precision.</summary>
    public static void Norm(ArraySpan a, ArraySpan result, MatrixNorm norm = MatrixNorm.Frobenius,
        Options? options = null) =>
        Operands.Pass(options, p => Native.tow_matrix_norm(p.Context, in p[0], (int)norm, in p[1], in p.Options),
            a, result);

    /// <summary>Writes the p-norms over the axes of x that follow those of the result, which is real.</summary>
    public static void VectorNorm(ArraySpan x, ArraySpan result, double p = 2, Options? options = null) =>
        Operands.Pass(options, on => Native.tow_vector_norm(on.Context, in on[0], p, in on[1], in on.Options),
            x, result);
}

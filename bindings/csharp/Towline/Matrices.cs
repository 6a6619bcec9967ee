using System.Numerics;

namespace Towline;

// The operations again, for one managed matrix, returning their results. C# cannot name the real or
// complex type that goes with T, so those results are widened to double precision.
public static partial class LinAlg
{
    /// <summary>Solves with the triangle that the options name, and returns x in the shape of b.</summary>
    public static T[] SolveTriangular<T>(ArraySpan a, T[] b, Transpose transpose = Transpose.None,
        Options? options = null) where T : unmanaged
    {
        var x = (T[])Results.Like(b);
        SolveTriangular(a, b, x, transpose, options);
        return x;
    }

    /// <inheritdoc cref="SolveTriangular{T}(ArraySpan, T[], Transpose, Options?)"/>
    public static T[,] SolveTriangular<T>(ArraySpan a, T[,] b, Transpose transpose = Transpose.None,
        Options? options = null) where T : unmanaged
    {
        var x = (T[,])Results.Like(b);
        SolveTriangular(a, b, x, transpose, options);
        return x;
    }

    /// <summary>Returns the product a b.</summary>
    public static T[,] Matmul<T>(T[,] a, T[,] b, Options? options = null) where T : unmanaged
    {
        var c = new T[Sizes(a).M, Sizes(b).N];
        Matmul(a, b, c, options: options);
        return c;
    }

    /// <inheritdoc cref="Matmul{T}(T[,], T[,], Options?)"/>
    public static T[] Matmul<T>(T[,] a, T[] b, Options? options = null) where T : unmanaged
    {
        var c = new T[Sizes(a).M];
        Matmul(a, b, c, options: options);
        return c;
    }

    /// <summary>Returns the inverse, with the checks of a solve.</summary>
    public static T[,] Inv<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        T[,] inverse = Like(a);
        Inv(a, inverse, options);
        return inverse;
    }

    /// <summary>Returns a power of a square matrix.</summary>
    public static T[,] MatrixPower<T>(T[,] a, long exponent, Options? options = null) where T : unmanaged
    {
        T[,] power = Like(a);
        MatrixPower(a, exponent, power, options);
        return power;
    }

    /// <summary>Returns the product of matrices, made in the cheapest order.</summary>
    public static T[,] MultiDot<T>(T[][,] matrices, Options? options = null) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(matrices);
        var product = matrices.Length > 0 ? new T[Sizes(matrices[0]).M, Sizes(matrices[^1]).N] : new T[0, 0];
        MultiDot(Array.ConvertAll(matrices, each => (Argument)each), product, options);
        return product;
    }

    /// <summary>Returns the determinant.</summary>
    public static T Det<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        var det = new T[1];
        Det(a, Operands.First(det), options);
        return det[0];
    }

    /// <summary>Returns the determinant, as Sign * exp(LogAbsDet).</summary>
    public static (T Sign, double LogAbsDet) Slogdet<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        var sign = new T[1];
        Array logAbsDet = Reals<T>(1);
        Slogdet(a, Operands.First(sign), Operands.First(logAbsDet), options);
        return (sign[0], WideReals(logAbsDet)[0]);
    }

    /// <summary>Returns LAPACK's getrf, with pivots counted from <see cref="Options.IndexBase"/>.</summary>
    public static (T[,] Lu, int[] Pivots) LuFactor<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        var (lu, pivots) = (Like(a), new int[Sizes(a).K]);
        LuFactor(a, lu, pivots, options);
        return (lu, pivots);
    }

    /// <summary>Returns L with a = L L^H, or U with a = U^H U if the options name the upper triangle.</summary>
    public static T[,] Cholesky<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        T[,] factor = Like(a);
        Cholesky(a, factor, options);
        return factor;
    }

    /// <summary>Solves with the factor that Cholesky gives for the same options, and returns x.</summary>
    public static T[] CholeskySolve<T>(ArraySpan factor, T[] b, Options? options = null) where T : unmanaged
    {
        var x = (T[])Results.Like(b);
        CholeskySolve(factor, b, x, options);
        return x;
    }

    /// <inheritdoc cref="CholeskySolve{T}(ArraySpan, T[], Options?)"/>
    public static T[,] CholeskySolve<T>(ArraySpan factor, T[,] b, Options? options = null) where T : unmanaged
    {
        var x = (T[,])Results.Like(b);
        CholeskySolve(factor, b, x, options);
        return x;
    }

    /// <summary>Returns a = Q R, where Q has as many columns as the shorter side of a.</summary>
    public static (T[,] Q, T[,] R) Qr<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        var (m, n, k) = Sizes(a);
        var (q, r) = (new T[m, k], new T[k, n]);
        Qr(a, q, r, options);
        return (q, r);
    }

    /// <summary>Returns QR in the layout of LAPACK's geqrf.</summary>
    public static (T[,] Reflectors, T[] Tau) QrReflectors<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        var (reflectors, tau) = (Like(a), new T[Sizes(a).K]);
        QrReflectors(a, reflectors, tau, options);
        return (reflectors, tau);
    }

    /// <summary>Returns the shortest X that minimises |b - a X|^2, that sum, a's rank and its singular values.</summary>
    public static (T[] X, double Residual, int Rank, double[] S) Lstsq<T>(T[,] a, T[] b, double? cutoff = null,
        Options? options = null) where T : unmanaged
    {
        var (x, residual, rank, s) = (new T[Sizes(a).N], Reals<T>(1), new int[1], Reals<T>(Sizes(a).K));
        Lstsq(a, b, x, Operands.First(residual), Operands.First(rank), s, cutoff, options);
        return (x, WideReals(residual)[0], rank[0], WideReals(s));
    }

    /// <inheritdoc cref="Lstsq{T}(T[,], T[], double?, Options?)"/>
    public static (T[,] X, double[] Residuals, int Rank, double[] S) Lstsq<T>(T[,] a, T[,] b, double? cutoff = null,
        Options? options = null) where T : unmanaged
    {
        var ((_, n, k), sides) = (Sizes(a), Sizes(b).N);
        var (x, residuals, rank, s) = (new T[n, sides], Reals<T>(sides), new int[1], Reals<T>(k));
        Lstsq(a, b, x, residuals, Operands.First(rank), s, cutoff, options);
        return (x, WideReals(residuals), rank[0], WideReals(s));
    }

    /// <summary>Returns the ascending eigenvalues, and the eigenvectors, of a Hermitian a or of a v = w b v.</summary>
    public static (double[] Eigenvalues, T[,] Eigenvectors) Eigh<T>(T[,] a, T[,]? b = null, Options? options = null)
        where T : unmanaged
    {
        var (eigenvalues, eigenvectors) = (Reals<T>(Sizes(a).N), Like(a));
        Eigh(a, eigenvalues, eigenvectors, b is null ? default(ArraySpan) : b, options);
        return (WideReals(eigenvalues), eigenvectors);
    }

    /// <summary>Returns the ascending eigenvalues of a Hermitian a, or of a v = w b v.</summary>
    public static double[] Eigvalsh<T>(T[,] a, T[,]? b = null, Options? options = null) where T : unmanaged
    {
        Array eigenvalues = Reals<T>(Sizes(a).N);
        Eigvalsh(a, eigenvalues, b is null ? default(ArraySpan) : b, options);
        return WideReals(eigenvalues);
    }

    /// <summary>Returns the eigenvalues of a square matrix, and its eigenvectors as columns of length 1.</summary>
    public static (Complex[] Eigenvalues, Complex[,] Eigenvectors) Eig<T>(T[,] a, Options? options = null)
        where T : unmanaged
    {
        var (m, n, _) = Sizes(a);
        Array eigenvalues = Complexes<T>(n);
        var wide = new Complex[m, n];
        ComplexF[,]? narrow = IsSingle<T>() ? new ComplexF[m, n] : null;
        Eig(a, eigenvalues, (Array?)narrow ?? wide, options);
        for (int i = 0; narrow is not null && i < m; ++i)
        {
            for (int j = 0; j < n; ++j) wide[i, j] = narrow[i, j];
        }
        return (WideComplexes(eigenvalues), wide);
    }

    /// <summary>Returns the eigenvalues of a square matrix, in no given order.</summary>
    public static Complex[] Eigvals<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        Array eigenvalues = Complexes<T>(Sizes(a).N);
        Eigvals(a, eigenvalues, options);
        return WideComplexes(eigenvalues);
    }

    /// <summary>Returns a = U diag(S) Vh, with as many singular vectors as values.</summary>
    public static (T[,] U, double[] S, T[,] Vh) Svd<T>(T[,] a, Options? options = null) where T : unmanaged
    {
        var (m, n, k) = Sizes(a);
        var (u, s, vh) = (new T[m, k], Reals<T>(k), new T[k, n]);
        Svd(a, u, s, vh, options);
        return (u, WideReals(s), vh);
    }

    /// <summary>Returns the pseudo-inverse. Singular values up to cutoff times the largest count as zero.</summary>
    public static T[,] Pinv<T>(T[,] a, double? cutoff = null, Options? options = null) where T : unmanaged
    {
        var inverse = new T[Sizes(a).N, Sizes(a).M];
        Pinv(a, inverse, cutoff, options);
        return inverse;
    }

    /// <summary>Returns the condition number, which is infinite for a singular matrix.</summary>
    public static double Cond<T>(T[,] a, MatrixNorm norm = MatrixNorm.Two, Options? options = null)
        where T : unmanaged
    {
        Array cond = Reals<T>(1);
        Cond(a, Operands.First(cond), norm, options);
        return WideReals(cond)[0];
    }

    /// <summary>Returns how many singular values are above both absolute and relative times the largest.</summary>
    public static int MatrixRank<T>(T[,] a, double? absolute = null, double? relative = null,
        Options? options = null) where T : unmanaged
    {
        var rank = new int[1];
        MatrixRank(a, Operands.First(rank), absolute, relative, options);
        return rank[0];
    }

    /// <summary>Returns a matrix's norm.</summary>
    public static double Norm<T>(T[,] a, MatrixNorm norm = MatrixNorm.Frobenius, Options? options = null)
        where T : unmanaged
    {
        Array result = Reals<T>(1);
        Norm(a, Operands.First(result), norm, options);
        return WideReals(result)[0];
    }

    /// <summary>Returns a vector's p-norm. With an infinite p it is the largest size.</summary>
    public static double VectorNorm<T>(T[] x, double p = 2, Options? options = null) where T : unmanaged
    {
        Array result = Reals<T>(1);
        VectorNorm(x, Operands.First(result), p, options);
        return WideReals(result)[0];
    }

    private static (int M, int N, int K) Sizes<T>(T[,] a)
    {
        ArgumentNullException.ThrowIfNull(a);
        return (a.GetLength(0), a.GetLength(1), Math.Min(a.GetLength(0), a.GetLength(1)));
    }

    private static T[,] Like<T>(T[,] a) => new T[Sizes(a).M, Sizes(a).N];

    private static bool IsSingle<T>() => typeof(T) == typeof(float) || typeof(T) == typeof(ComplexF);

    private static Array Reals<T>(int length) => IsSingle<T>() ? new float[length] : new double[length];

    private static Array Complexes<T>(int length) => IsSingle<T>() ? new ComplexF[length] : new Complex[length];

    private static double[] WideReals(Array values) =>
        values as double[] ?? Array.ConvertAll((float[])values, value => (double)value);

    private static Complex[] WideComplexes(Array values) =>
        values as Complex[] ?? Array.ConvertAll((ComplexF[])values, value => (Complex)value);
}

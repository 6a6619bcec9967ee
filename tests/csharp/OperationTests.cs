using System.Numerics;
using static Towline.Tests.Assert;

namespace Towline.Tests;

/// <summary>Products, inverses and decompositions, each judged by its residual.</summary>
internal static class OperationTests
{
    private static double[,] Half => new double[,] { { 4, double.NaN }, { 2, 2 } };
    private static double[,] Graded => new double[,] { { 4, 0 }, { 0, 1 } };

    public static void ProductsAndInversesHaveSmallResiduals()
    {
        Inverses(z => (float)z.Real);
        Inverses(z => z.Real);
        Inverses(z => (ComplexF)z);
        Inverses(z => z);
        That(Runtime.LastReport().Device.StartsWith(Device, StringComparison.Ordinal));
    }

    public static void DecompositionsHaveSmallResiduals()
    {
        Decompositions(z => (float)z.Real);
        Decompositions(z => z.Real);
        Decompositions(z => (ComplexF)z);
        Decompositions(z => z);
    }

    public static void EachOptionReachesTheLibrary()
    {
        var lower = new Options { AssumeA = Assumption.PositiveDefinite, Triangle = MatrixTriangle.Lower };
        double[] b = [8, 6], c = [1, 1], x = [1, 2];
        Near(LinAlg.Solve(Half, b, lower), 1, 2);
        Near(LinAlg.SolveTriangular(Half, b, options: new() { Triangle = MatrixTriangle.Lower, UnitDiagonal = true }),
            8, -10);
        double[,] factor = { { 9, 9 }, { 9, 9 } };
        LinAlg.Cholesky(Half, factor, new() { KeepOtherTriangle = true });
        Near(factor, 2, 9, 1, 1);
        using Factorization made = LinAlg.Factor(Half, lower);
        made.Export(factor);
        Near(factor, 2, 0, 1, 1);
        using Factorization back = Factorization.Import(factor, options: lower);
        Near(back.Solve(b), 1, 2);

        LinAlg.Matmul(M, x, c, alpha: 2, beta: 3, transposeA: Transpose.Transpose);
        Near(c, 7, 21);
        Near(LinAlg.Pinv(Graded, cutoff: 0.5), 0.25, 0, 0, 0);
        var fit = LinAlg.Lstsq(Graded, b, cutoff: 0.5);
        Near(fit.X.Append(fit.Residual).Append(fit.Rank), 2, 0, 36, 1);
        Near(new[] { LinAlg.Cond(Graded, MatrixNorm.MinusTwo), LinAlg.Cond(Graded, MatrixNorm.Nuclear) }, 0.25, 6.25);
        LinAlg.Svd(Graded, default, c.AsSpan(), default);
        Near(c, 4, 1);
    }

    public static void NormsRanksPowersChainsAndSubsetsReachTheLibrary()
    {
        Near(new[] { LinAlg.Norm(M), LinAlg.Norm(M, MatrixNorm.Infinity), LinAlg.VectorNorm(new[] { 3f, -4f }) },
            Math.Sqrt(21), 4, 5);
        Near(new[] { LinAlg.MatrixRank(M), LinAlg.MatrixRank(M, absolute: 3), LinAlg.MatrixRank(M, relative: 3) },
            2, 1, 0);
        double[] x = [0, 0], value = [0], b = [8, 36];
        LinAlg.VectorNorm(M, x, double.PositiveInfinity);
        Near(x, 2, 4);
        LinAlg.MultiDot([LinAlg.MatrixPower(M, -2), M, B], x);
        Near(x, 1, 2);
        Near(LinAlg.MultiDot([M, Graded, M]), 16, 12, 0, 16);
        Near(LinAlg.Solve(M, B, new() { AssumeA = Assumption.Diagonal }), 2, 2);
        Near(LinAlg.CholeskySolve(M, b, new() { Triangle = MatrixTriangle.Upper }), 1, 2);

        LinAlg.EighSubset(M, value, first: 1, b: M, type: 2);
        Near(value, 16);
        int[] count = [0];
        LinAlg.EighSubset(M, x, low: 3, count: ArrayView.Of(count).At(0, 0));
        Near(new[] { count[0], x[0] }, 1, 4);
        Throws<ArgumentException>(() => LinAlg.MultiDot([M]), "number of arrays");
    }

    public static void FailuresThrowOrWarn()
    {
        double[,] ones = { { 1, 1 }, { 1, 1 } };
        That(Throws<LinAlgException>(() => LinAlg.Cholesky(ones)).Status == Status.NotPositiveDefinite);
        That(Runtime.LastReport().FailedPivot == 2);
        That(WarningsOf(() => LinAlg.LuFactor(ones)) is [{ Status: Status.ZeroPivot }]);
        int[] outside = [0, 2];
        Throws<ArgumentException>(() => Factorization.Import(ones, outside), "pivot");
        Throws<ArgumentException>(() => LinAlg.Inv(M, default(ArraySpan)), "inverse");
        Throws<ArgumentException>(() => LinAlg.Eig(new double[2, 3]));
        Throws<ArgumentNullException>(() => LinAlg.Svd<double>(null!));
    }

    public static void AStackGivesEachMatrixItsResultsAndStatus()
    {
        double[,,] a = { { { 4, 0 }, { 0, 1 } }, { { 1, 0 }, { 0, -9 } } }, factor = new double[2, 2, 2];
        double[] det = [0, 0];
        LinAlg.Det(a, det);
        Near(det, 4, -9);
        var eigenvalues = new double[2, 2];
        LinAlg.Eigvalsh(a, eigenvalues);
        Near(eigenvalues, 1, 4, -9, 1);
        int[] status = [99, 99];
        LinAlg.Cholesky(a, factor, new() { Status = ArrayView.Of(status) });
        That(status is [0, (int)Status.NotPositiveDefinite] && factor[0, 0, 0] == 2);
    }

    [Gpu]
    public static void DeviceArraysAreReadAndWritten()
    {
        using DeviceArray<double> a = Arrays.ToDevice(M), inverse = new([2, 2]), product = new([2, 2]);
        LinAlg.Inv(a, inverse);
        LinAlg.Matmul(a, inverse, product, alpha: 3);
        Near(product.ToArray(), 3, 0, 0, 3);
        double[] s = [0, 0];
        LinAlg.Svd(product, default, s, default);
        Near(s, 3, 3);
    }

    private static void Inverses<T>(Func<Complex, T> convert) where T : unmanaged
    {
        T[,] a = Sample(5, 5, convert), b = Sample(5, 3, convert);
        Agree<T>(LinAlg.Matmul(a, b), Times(a, b));
        Agree<T>(Times(a, LinAlg.Inv(a)), Identity(5));
        T[] column = [.. b.Cast<T>().Take(5)];
        Agree<T>(LinAlg.Matmul(a, column), Times(a, column));

        var (lu, pivots) = LinAlg.LuFactor(a);
        var solved = new T[5, 3];
        LinAlg.LuSolve(lu, pivots, b, solved);
        Agree<T>(Times(a, solved), b);
        int[] rows = [0, 1, 2, 3, 4];
        Complex det = 1;
        for (int i = 0; i < 5; ++i)
        {
            (rows[i], rows[pivots[i]]) = (rows[pivots[i]], rows[i]);
            det *= At(lu, i, i) * (pivots[i] == i ? 1 : -1);
        }
        Agree<T>(Times(UnitLower(lu), Upper(lu)), Make(5, 5, (i, j) => At(a, rows[i], j)));
        var (sign, logAbsDet) = LinAlg.Slogdet(a);
        Agree<T>(new[] { Widen(LinAlg.Det(a)), Widen(sign) * Math.Exp(logAbsDet) }, new[] { det, det });
        Agree<T>(Times(Adjoint(Upper(lu)), LinAlg.SolveTriangular(lu, b, Transpose.Adjoint)), b);

        using Factorization made = LinAlg.Factor(a);
        made.Export(lu, pivots, new() { IndexBase = 1 });
        That(pivots[0] == 5);
        using Factorization back = Factorization.Import(lu, pivots, new() { IndexBase = 1 });
        back.Inv(lu);
        Agree<T>(Times(a, lu), Identity(5));
    }

    private static void Decompositions<T>(Func<Complex, T> convert) where T : unmanaged
    {
        T[,] a = Sample(6, 4, convert), b = RandomMatrix(6, 2, convert, seed: 2), square = Sample(4, 4, convert);
        var (q, r) = LinAlg.Qr(a);
        Agree<T>(Times(q, Upper(r)), a);
        Agree<T>(Times(Adjoint(q), q), Identity(4));
        var (reflectors, tau) = LinAlg.QrReflectors(a);
        Complex[,] product = Upper(reflectors), v = UnitLower(reflectors);
        for (int k = 3; k >= 0; --k)
        {
            product = Times(
                Make(6, 6, (i, j) => (i == j ? 1 : 0) - Widen(tau[k]) * v[i, k] * Complex.Conjugate(v[j, k])), product);
        }
        Agree<T>(product, a);

        var (u, s, vh) = LinAlg.Svd(a);
        Agree<T>(Times(Times(u, Diagonal(s)), vh), a);
        Agree<T>(new[] { LinAlg.Cond(a) }, new[] { s[0] / s[3] });
        Agree<T>(Times(LinAlg.Pinv(a), a), Identity(4));
        var fit = LinAlg.Lstsq(a, b);
        Agree<T>(Times(r, fit.X), Times(Adjoint(q), b));
        Complex[,] fitted = Times(a, fit.X), left = Make(6, 2, (i, j) => At(b, i, j) - fitted[i, j]);
        Complex[,] squares = Times(Adjoint(left), left);
        Agree<T>(fit.Residuals, new[] { squares[0, 0], squares[1, 1] });
        Agree<T>(fit.S, s);
        That(fit.Rank == 4);

        var (w, vectors) = LinAlg.Eig(square);
        Agree<T>(Times(square, vectors), Times(vectors, Diagonal(w)));
        Agree<T>(new[] { LinAlg.Eigvals(square).Aggregate(Complex.Multiply) }, new[] { LinAlg.Det(square) });

        var gram = new T[4, 4];
        LinAlg.Matmul(a, a, gram, transposeA: Transpose.Adjoint);
        T[,] l = LinAlg.Cholesky(gram);
        Agree<T>(Times(l, Adjoint(l)), Times(Adjoint(a), a));
        var (values, basis) = LinAlg.Eigh(gram);
        Agree<T>(Times(gram, basis), Times(basis, Diagonal(values)));
        Agree<T>(LinAlg.Eigvalsh(gram), values);
        Agree<T>(Diagonal(LinAlg.Eigvalsh(gram, gram)), Identity(4));
        basis = LinAlg.Eigh(gram, gram).Eigenvectors;
        Agree<T>(Times(Adjoint(basis), Times(gram, basis)), Identity(4));
    }

    /// <summary>Well conditioned, and not symmetric.</summary>
    private static T[,] Sample<T>(int rows, int columns, Func<Complex, T> convert) where T : unmanaged
    {
        T[,] a = RandomMatrix(rows, columns, convert);
        for (int j = 0; j < columns; ++j) a[rows - 1 - j, j] = convert(At(a, rows - 1 - j, j) + 4);
        return a;
    }

    private static void Agree<T>(Array found, Array wanted)
    {
        double epsilon = Math.ScaleB(1, typeof(T) == typeof(float) || typeof(T) == typeof(ComplexF) ? -23 : -52);
        var pairs = found.Cast<object>().Select(Widen).Zip(wanted.Cast<object>().Select(Widen)).ToList();
        That(found.Length == wanted.Length);
        That(pairs.Sum(pair => (pair.First - pair.Second).Magnitude) <=
            200 * epsilon * pairs.Sum(pair => pair.Second.Magnitude));
    }

    private static Complex At(Array a, int i, int j) => Widen((a.Rank == 1 ? a.GetValue(i) : a.GetValue(i, j))!);

    private static int Columns(Array a) => a.Rank == 1 ? 1 : a.GetLength(1);

    private static Complex[,] Make(int rows, int columns, Func<int, int, Complex> element)
    {
        var matrix = new Complex[rows, columns];
        for (int i = 0; i < rows; ++i)
        {
            for (int j = 0; j < columns; ++j) matrix[i, j] = element(i, j);
        }
        return matrix;
    }

    private static Complex[,] Times(Array a, Array b) => Make(a.GetLength(0), Columns(b),
        (i, j) => Enumerable.Range(0, Columns(a)).Select(k => At(a, i, k) * At(b, k, j)).Aggregate(Complex.Add));

    private static Complex[,] Adjoint(Array a) =>
        Make(Columns(a), a.GetLength(0), (i, j) => Complex.Conjugate(At(a, j, i)));

    private static Complex[,] Upper(Array a) => Make(a.GetLength(0), Columns(a), (i, j) => i <= j ? At(a, i, j) : 0);

    private static Complex[,] UnitLower(Array a) =>
        Make(a.GetLength(0), Columns(a), (i, j) => i > j ? At(a, i, j) : i == j ? 1 : 0);

    private static Complex[,] Diagonal(Array values) =>
        Make(values.Length, values.Length, (i, j) => i == j ? At(values, i, 0) : 0);

    private static Complex[,] Identity(int n) => Make(n, n, (i, j) => i == j ? 1 : 0);
}

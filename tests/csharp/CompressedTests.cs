using System.IO.Compression;
using System.Numerics;
using static Towline.Tests.Assert;

namespace Towline.Tests;

// A kernel that is not symmetric, between points on a line that are numbered out of order.
internal static class CompressedTests
{
    private const int N = 901;
    private static readonly int[] All = [.. Enumerable.Range(0, N)];
    private static readonly double[] Places = [.. All.Select(i => i * 389 % N / (double)N)];
    private static readonly Complex[] Side = [.. RandomMatrix(N, 1, z => z).Cast<Complex>()];

    public static void ASolveMeetsItsToleranceAndReportsItsResidual()
    {
        using Operator written = Written(), called = Called();
        foreach (Operator a in new[] { written, called })
        {
            var x = new Complex[N];
            LinAlg.Solve(a, Side, x, out Report report, CompressedTo(1e-8));
            That(report.Method == "compressed lu" && report.Device.StartsWith(Device, StringComparison.Ordinal));
            That(Residual(x) <= report.Residual * 1.01 + 1e-14 && report.Residual <= 1e-8);
            That(report.ToString().Contains("residual"));

            That(Residual(LinAlg.Solve(a, Side, CompressedTo(1e-4) with { Check = Check.Sampled })) <= 3e-4);
            bool isAllSeen = a == written && report.Device != "cpu";
            That(Runtime.LastReport().Reason.Contains(isAllSeen ? "not sampled" : "estimated"));

            That(Residual(LinAlg.Solve(a, Side, new() { Tolerance = 1e-8, Method = SolveMethod.Dense })) <= 1e-8);
            That(Runtime.LastReport().Method != "compressed lu");
        }
        Near(LinAlg.Solve(M, B, new() { Check = Check.Sampled }), 1, 2);
        That(double.IsNaN(Runtime.LastReport().Residual));
    }

    public static void FactorsOutliveTheirOperatorAndTakeANewTolerance()
    {
        foreach (Func<Operator> make in new Func<Operator>[] { Written, () => Called() })
        {
            using Factorization lu = Factor(make, 1e-4);
            Compact();
            That(lu is { Method: SolveMethod.Compressed, Order: N, NBytes: > 0 and < 16 * N * N });
            That(lu.ElementType == typeof(Complex));
            That(Residual(lu.Solve(Side)) <= 1e-4);
            That(Residual(lu.Solve(Side, Transpose.Transpose, new() { Tolerance = 1e-12 }), transposed: true) <= 1e-12);
            Throws<NotSupportedException>(() => lu.Slogdet(), "compressed");
        }
    }

    public static void WhatTheFunctionThrowsReachesASolveWithItsFactors()
    {
        bool broken = false;
        using Factorization lu = Factor(() => Called(() => broken), 1e-3);
        var tight = new Options { Tolerance = 1e-13 };
        broken = true;
        Throws<FormatException>(() => Factor(() => Called(() => broken), 1e-3));
        Throws<FormatException>(() => lu.Solve(Side, options: tight));
        broken = false;
        That(Residual(lu.Solve(Side, options: tight)) <= 1e-13);
    }

    public static void FactorsAreSavedAndLoaded()
    {
        using MemoryStream plain = new(), zipped = new();
        plain.WriteByte(7);
        using (Factorization lu = Factor(Written, 1e-8))
        {
            using var zipping = new GZipStream(zipped, CompressionLevel.Fastest, leaveOpen: true);
            lu.Save(plain);
            lu.Save(zipping);
        }
        (plain.Position, zipped.Position) = (1, 0);
        using var unzipping = new GZipStream(zipped, CompressionMode.Decompress); // of unknown length
        foreach (Stream source in new Stream[] { plain, unzipping })
        {
            using var loaded = Factorization.Load(source);
            That(loaded is { Method: SolveMethod.Compressed, Order: N });
            That(Residual(loaded.Solve(Side)) <= 1e-8);
        }
        plain.GetBuffer()[plain.Length / 2] ^= 1;
        plain.Position = 1;
        Throws<ArgumentException>(() => Factorization.Load(plain));
        Throws<ArgumentException>(() => Factorization.Load(Stream.Null));

        using var dense = LinAlg.Factor(M);
        That(dense is { Method: SolveMethod.Dense, Order: 2, NBytes: >= 32 });
        Throws<NotSupportedException>(() => dense.Save(Stream.Null));
    }

    public static void AToleranceThatCannotBeUsedIsRefused()
    {
        using var a = Operator.FromFormula("m", [("m", M)], 2, 2);
        foreach (double tolerance in new[] { 0, -1e-6, 1, double.NaN })
        {
            Throws<ArgumentException>(() => LinAlg.Solve(a, B, new() { Tolerance = tolerance }), "tolerance");
        }
        Throws<ArgumentException>(() => LinAlg.Solve(M, B, new() { Tolerance = 1e-6 }), "tolerance");
        Throws<ArgumentException>(() => LinAlg.Factor(a, new() { Method = SolveMethod.Compressed }), "tolerance");
    }

    private static Options CompressedTo(double tolerance) =>
        new() { Tolerance = tolerance, Method = SolveMethod.Compressed };

    private static Complex Entry(long i, long j)
    {
        double d = Math.Abs(Places[i] - Places[j]);
        return (i == j ? 4 : 0) + Complex.FromPolarCoordinates((1 + Places[i]) / (N * (d + 0.01)), 9 * d);
    }

    private static Operator Written() => Operator.FromFormula(
        "i = index(0); j = index(1); d = abs(t[i] - t[j]); where(i == j, 4, 0) + exp(9j*d)*(1 + t[i])/(n*(d + 0.01))",
        [("t", Places), ("n", N)], N, N, Places);

    private static Operator Called(Func<bool>? broken = null) =>
        Operator.FromFunction<Complex>((rows, columns, entries) =>
        {
            if (broken?.Invoke() == true) throw new FormatException("no such panel");
            int next = 0;
            foreach (long j in columns)
            {
                foreach (long i in rows) entries[next++] = Entry(i, j);
            }
        }, N, N, Places);

    private static Factorization Factor(Func<Operator> make, double tolerance)
    {
        using Operator a = make();
        return LinAlg.Factor(a, CompressedTo(tolerance));
    }

    private static double Residual(Complex[] x, bool transposed = false)
    {
        static double Norm(IEnumerable<Complex> values) => Math.Sqrt(values.Sum(z => z.Magnitude * z.Magnitude));
        Complex Left(int i) =>
            All.Aggregate(Side[i], (sum, j) => sum - (transposed ? Entry(j, i) : Entry(i, j)) * x[j]);
        return Norm(All.Select(Left)) / Norm(Side);
    }
}

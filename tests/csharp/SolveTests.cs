using System.Numerics;
using static Towline.Tests.Assert;

namespace Towline.Tests;

internal static class SolveTests
{
    private static double[,] Nine => new double[,] { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } };
    private static double[,] NearlySingular => new double[,] { { 1, 1 }, { 1, 1 + Math.ScaleB(1, -52) } };

    public static void EachElementTypeHasASmallBackwardError()
    {
        static void Check<T>(Func<Complex, T> convert, Precision precision) where T : unmanaged
        {
            T[,] a = RandomMatrix(150, 150, convert), b = RandomMatrix(150, 3, convert, seed: 2);
            T[,] x = LinAlg.Solve(a, b, out Report report, new() { Precision = precision });
            That(BackwardError(a, b, x) < 30);
            That(report.Device.StartsWith(Device, StringComparison.Ordinal) && report == Runtime.LastReport());
            That(report.Method.Contains("mixed") == (precision == Precision.Mixed));
            That(a.Cast<T>().SequenceEqual(RandomMatrix(150, 150, convert).Cast<T>()));
        }
        Check(z => (float)z.Real, Precision.Full);
        Check(z => z.Real, Precision.Full);
        Check(z => (ComplexF)z, Precision.Full);
        Check(z => z, Precision.Mixed);
    }

    public static void AStackGivesEachSystemItsStatus()
    {
        double[,,] a = { { { 2, 1 }, { 0, 4 } }, { { 1, 2 }, { 2, 4 } } };
        double[,] b = { { 4, 8 }, { 4, 8 } };
        int[] status = [99, 99];
        double[,] x = LinAlg.Solve(a, b, new() { Status = ArrayView.Of(status) });
        That(status is [0, (int)Status.Singular] && x[0, 1] == 2 && double.IsNaN(x[1, 0]));
        Throws<LinAlgException>(() => LinAlg.Solve(a, b), "system 1");
    }

    public static void SpansAreReadAndWrittenInPlace()
    {
        ReadOnlySpan<double> byColumns = [2, 0, 1, 4];
        Span<double> parent = stackalloc double[] { 9, 4, 8, 9 };
        LinAlg.Solve(ArraySpan.Matrix(byColumns, 2, 2, Order.ColumnMajor), parent[1..3], parent[1..3],
            new() { OverwriteA = true });
        Near(parent.ToArray(), 9, 1, 2, 9);
        Near(byColumns.ToArray(), 2, 0, 1, 4);
        Throws<ArgumentException>(() => LinAlg.Solve(M, B, (ReadOnlySpan<double>)B), "read-only");
    }

    public static void SlicesTransposesAndColumnsAreReadInPlace()
    {
        ArrayView corner = ArrayView.Of(Nine).Slice(0, 1, 2).Slice(1, 1, 2);
        Near(LinAlg.Solve(corner, [17.0, 26]), 1, 2);
        Near(LinAlg.Solve(corner.Transpose(), [21.0, 24]), 1, 2);
        Near(LinAlg.Solve(ArrayView.Of(M).Slice(0, 1, 2, -1), [8.0, 4]), 1, 2);
        double[,] augmented = { { 2, 1, 4 }, { 0, 4, 8 } };
        ArrayView all = augmented;
        LinAlg.Solve(all.Slice(1, 0, 2), all.At(1, 2), all.At(1, 2));
        Near(augmented, 2, 1, 1, 0, 4, 2);
        var x = new double[2, 1025];
        LinAlg.Solve(M, ArrayView.Of(B).NewAxis(1).Slice(1, 0, 1025, step: 0), x);
        Near(x, [.. Enumerable.Repeat(Complex.One, 1025), .. Enumerable.Repeat(new Complex(2, 0), 1025)]);
    }

    public static void AViewNeverReachesOutsideItsArray()
    {
        ArrayView six = new double[6];
        Throws<ArgumentException>(() => six.Reshape([2, 4]), "8 elements");
        Throws<ArgumentOutOfRangeException>(() => six.Reshape([-2, -3]));
        Throws<ArgumentOutOfRangeException>(() => six.Reshape([1, 1, 1, 1, 1, 1, 1, 1, 6]));
        Throws<OverflowException>(() => six.Reshape([1L << 32, 1L << 32, 6]));
        Throws<ArgumentOutOfRangeException>(() => six.Slice(0, 2, 3, 2));
        Throws<ArgumentOutOfRangeException>(() => six.Slice(0, 2, 4, -1));
        Throws<ArgumentOutOfRangeException>(() => six.Slice(0, 0, 5, 1L << 62));
        Throws<ArgumentOutOfRangeException>(() => six.At(1, 0));
        Throws<ArgumentOutOfRangeException>(() => six.At(0, 6));
        Throws<ArgumentOutOfRangeException>(() => six.NewAxis(2));
        Throws<InvalidOperationException>(() => six.Transpose());
    }

    public static void EmptyArraysGiveAnEmptyResult() =>
        That(LinAlg.Solve(new double[0, 0], new double[0, 3]) is { Length: 0 } x && x.GetLength(1) == 3);

    public static void EachFailureHasItsExceptionAndLeavesB()
    {
        double[] b = B;
        var singular = Throws<LinAlgException>(() =>
            LinAlg.Solve(new double[,] { { 1, 2 }, { 2, 4 } }, b, b), "column 1");
        That(singular.Status == Status.Singular);
        Near(b, 4, 8);
        Throws<ArgumentException>(() => LinAlg.Solve(M, new double[3]), "3 rows");
        Throws<ArrayTypeMismatchException>(() => LinAlg.Solve(M, new float[2]));
        Throws<ArrayTypeMismatchException>(() => LinAlg.Solve(new string[2, 2], B), "String");
        Throws<ArrayTypeMismatchException>(() => LinAlg.Solve(new double[][] { B, B }, B));
        Throws<NotFiniteNumberException>(() => LinAlg.Solve(M, [1, double.NaN]), "row 1");
        Throws<ArgumentNullException>(() => LinAlg.Solve((double[,])null!, B));
        Throws<ArgumentNullException>(() => LinAlg.Solve(M, (double[])null!));
        Throws<ArrayTypeMismatchException>(() => LinAlg.Solve(M, b, default(ArraySpan)), "x has");
        Throws<DeviceException>(() => LinAlg.Solve(M, B, new() { Device = "cuda:63" }));
        Throws<ArgumentException>(() => LinAlg.Solve(M, B, new() { Device = "счёты" }), "счёты");
        Throws<ArgumentException>(() => LinAlg.Solve(M, B, new() { Device = "cpu\0x" }), "null character");
        Throws<InsufficientMemoryException>(() => _ = new HostArray<double>([1L << 50]));
        Near(LinAlg.Solve(M, B), 1, 2);
    }

    public static void AWarningRaisesTheEventAndShowsInTheReport()
    {
        Report? report = null;
        var seen = WarningsOf(() => Near(LinAlg.Solve(NearlySingular, [1.0, 1], out report), 1, 0));
        That(seen is [{ Status: Status.IllConditioned }] && report?.Status == Status.IllConditioned);
        That(WarningsOf(() => LinAlg.Solve(NearlySingular, B, new() { Check = Check.None })).Count == 0);

        static void Refuse(object? sender, WarningEventArgs warning) => throw new FormatException(warning.Message);
        Runtime.Warning += Refuse;
        Throws<FormatException>(() => LinAlg.Factor(NearlySingular), "factor");
        Runtime.Warning -= Refuse;
        That(Assert.Context.MemoryInUse == 0);
    }

    public static void WithNoHandlerAWarningGoesToTheTrace()
    {
        using var words = new StringWriter();
        using var listener = new System.Diagnostics.TextWriterTraceListener(words);
        System.Diagnostics.Trace.Listeners.Add(listener);
        LinAlg.Solve(NearlySingular, B);
        System.Diagnostics.Trace.Listeners.Remove(listener);
        That(words.ToString().Contains("Towline: solve"));
    }

    public static void ProgressRunsFromZeroToOneAndItsExceptionStopsTheCall()
    {
        var fractions = new List<double>();
        LinAlg.Solve(M, B, Watching(fractions.Add));
        That(fractions is [0, .., 1]);
        double[] b = B;
        Throws<FormatException>(() => LinAlg.Solve(M, b, b, Watching(_ => throw new FormatException("mine"))), "mine");
        Near(b, 4, 8);
    }

    public static void ATokenCancelsARunningCallButNotAFinishedOne()
    {
        double[,] a = RandomMatrix(1500, 1500, z => z.Real);
        double[] b = [.. Enumerable.Repeat(1.0, 1500)];
        using var source = new CancellationTokenSource();
        // The pause makes a report fall due on any machine.
        Options midway = Watching(done => { if (done == 0) Thread.Sleep(40); else source.Cancel(); });
        midway = midway with { CancellationToken = source.Token };
        That(Throws<OperationCanceledException>(() => LinAlg.Solve(a, b, b, midway)).CancellationToken == source.Token);
        That(Runtime.LastReport().Status == Status.Cancelled && b.All(value => value == 1));
        Throws<OperationCanceledException>(() => LinAlg.Factor(M, new() { CancellationToken = source.Token }));

        using var late = new CancellationTokenSource();
        Options atTheEnd = Watching(done => { if (done == 1) late.Cancel(); });
        Near(LinAlg.Solve(M, B, atTheEnd with { CancellationToken = late.Token }), 1, 2);
    }

    public static void AFactorizationSolvesThreeWaysAndDescribesItsMatrix()
    {
        Complex i = Complex.ImaginaryOne;
        Complex[] b = [1, 0];
        Factorization lu = LinAlg.Factor(new Complex[,] { { 1, i }, { 0, 2 } }, out Report report);
        That(report.Device.StartsWith(Device, StringComparison.Ordinal));
        Near(lu.Solve(b), 1, 0);
        Near(lu.Solve(b, Transpose.Transpose), 1, -i / 2);
        Near(lu.Solve(new Complex[,] { { 1 }, { 0 } }, Transpose.Adjoint), 1, i / 2);
        Near(new[] { lu.Rcond(), lu.Slogdet().Sign, lu.Slogdet().LogAbsDet }, 1 / 3.0, 1, Math.Log(2));
        lu.Dispose();
        lu.Dispose();
        Throws<ObjectDisposedException>(() => lu.Solve(b));
        using Factorization single = LinAlg.Factor(new float[,] { { 0, 1 }, { 1, 0 } });
        That(single.Slogdet() == (-1, 0));
    }

    public static void ContextsKeepTheirSettingsAndScopesNest()
    {
        using var limited = new Context("cpu", memoryLimit: 5_000_000_000, threads: 3);
        That(limited is { Device: "cpu", MemoryLimit: 5_000_000_000, Threads: 3, MemoryInUse: 0, MemoryKept: 0 });
        var absent = new Context("cuda:63");
        using (absent.Enter())
        {
            absent.Dispose();
            Throws<DeviceException>(() => LinAlg.Solve(M, B), "cuda");
            Near(LinAlg.Solve(M, B, new() { Context = limited }), 1, 2);
        }
        Near(LinAlg.Solve(M, B), 1, 2);
        Throws<ObjectDisposedException>(() => LinAlg.Solve(M, B, new() { Context = absent }));
        Throws<ArgumentException>(() => _ = new Context(threads: -1), "threads");
    }

    public static void TheLibraryDescribesItself()
    {
        That(Runtime.Version == typeof(LinAlg).Assembly.GetName().Version!.ToString(3));
        That(Runtime.SystemInfo().StartsWith($"Towline {Runtime.Version}", StringComparison.Ordinal));
        That(Device == "cpu" || Runtime.Devices()[0] is { Memory: > 0, Capability.Major: >= 7, Name.Length: > 0 });
        That(new Report(Status.Ok, "cuda:0", "lu", "", 0.2134, 3.1e-5,
            0).ToString() == "cuda:0, lu, 0.21 s, rcond 3.1e-05");
        Throws<ArgumentException>(() => Runtime.AddLibraryFolder(""), "empty");
    }
}

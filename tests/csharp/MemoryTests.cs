using System.Runtime.CompilerServices;
using static Towline.Tests.Assert;

namespace Towline.Tests;

internal static unsafe class MemoryTests
{
    private const long Large = 64 << 20;

    public static void ASolveAllocatesNothingOnTheManagedHeap()
    {
        double[,] a = RandomMatrix(100, 100, z => z.Real);
        double[] b = new double[100], x = new double[100];
        LinAlg.Solve(a, b, x);
        long before = GC.GetAllocatedBytesForCurrentThread();
        LinAlg.Solve(a, b, x);
        That(GC.GetAllocatedBytesForCurrentThread() == before);
    }

    public static void ArraysStayPutDuringACallAndNoLonger()
    {
        double[,] a = RandomMatrix(40, 40, z => z.Real), b = RandomMatrix(40, 1, z => z.Imaginary);
        That(BackwardError(a, b, LinAlg.Solve(a, b, Watching(_ => Compact()))) < 30);
        LinAlg.Factor(a, new() { OverwriteA = true }).Dispose();
        Arrays.Pin(b).Dispose();
        Compact();
        long pinned = GC.GetGCMemoryInfo(GCKind.FullBlocking).PinnedObjectsCount;
        using (Arrays.Pin(b))
        {
            Compact();
            That(GC.GetGCMemoryInfo(GCKind.FullBlocking).PinnedObjectsCount > pinned);
        }
        That(!Survives(array => LinAlg.Solve(array, B)));
        That(!Survives(array => LinAlg.Factor(array, new() { OverwriteA = true }).Dispose()));
        That(!Survives(array => LinAlg.Factor(array, new() { OverwriteA = true })));
        That(!Survives(array => Throws<ArgumentException>(() =>
            LinAlg.Factor(array, new() { OverwriteA = true, Device = "?" }))));
        That(!Survives(array => Arrays.Pin(array)));
    }

    public static void FactorsOutliveTheMatrixThatTheyMayHaveBorrowed()
    {
        Options overwriting = new() { OverwriteA = true };
        Factorization Make() => LinAlg.Factor(ArrayView.Of(new double[] { 2, 0, 1, 4 }).Reshape([2, 2],
            Order.ColumnMajor), overwriting);
        using Factorization fromArray = Make();
        var buffer = new HostArray<double>([2, 2], order: Order.ColumnMajor);
        Arrays.Copy(M, buffer);
        using Factorization fromBuffer = LinAlg.Factor(buffer, overwriting);
        buffer.Dispose();
        Span<double> span = stackalloc double[] { 2, 0, 1, 4 };
        using Factorization fromSpan = LinAlg.Factor(ArraySpan.Matrix(span, 2, 2, Order.ColumnMajor), overwriting);
        span.Clear();
        Compact();
        foreach (Factorization lu in new[] { fromArray, fromBuffer, fromSpan }) Near(lu.Solve(B), 1, 2);
    }

    public static void AViewOrASpanAloneKeepsItsMemory()
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static ArrayView View()
        {
            ArrayView view = new HostArray<double>([Large / 8]).View.Slice(0, 5, 2);
            Arrays.Copy(B, view);
            return view;
        }
        [MethodImpl(MethodImplOptions.NoInlining)]
        static Span<double> Span() => new HostArray<double>([Large / 8], pinned: false).AsSpan()[..2];

        ArrayView view = View();
        Span<double> span = Span();
        Compact();
        LinAlg.Solve(M, view, span);
        Near(span.ToArray(), 1, 2);
    }

    public static void CollectionFreesAnArray()
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Fill() => Arrays.Copy(ArrayView.Of(B).Slice(0, 0, 4 * Large / 8, step: 0),
            new HostArray<double>([4 * Large / 8], pinned: false));
        Compact();
        long before = Environment.WorkingSet;
        for (int round = 0; round < 3; ++round) Fill();
        Compact();
        That(Environment.WorkingSet - before < 2 * Large);
    }

    public static void ADisposedArrayIsRefusedButARunningCallKeepsIt()
    {
        var b = new HostArray<double>([Large / 8]);
        ArrayView view = b.View.Slice(0, 0, 2);
        B.CopyTo(b.AsSpan(0, 2));
        Throws<ArgumentOutOfRangeException>(() => b.AsSpan(b.Length - 1, 2));
        That(b.Address % 256 == 0 && b.Shape is [Large / 8]);
        double[] x = new double[2];
        LinAlg.Solve(M, view, x, Watching(_ => b.Dispose()));
        Near(x, 1, 2);
        Throws<ObjectDisposedException>(() => LinAlg.Solve(M, view, x));
        Throws<ObjectDisposedException>(() => b.AsSpan());
    }

    public static void PinningTwiceIsFineAndAnAddressCanBeViewed()
    {
        double[,] a = M;
        using IDisposable first = Arrays.Pin(a), second = Arrays.Pin(a);
        Compact();
        nint last = (nint)Unsafe.AsPointer(ref a[1, 0]);
        Near(LinAlg.Solve(ArrayView.FromAddress<double>(last, [2, 2], [-16, 8]), [8.0, 4]), 1, 2);
    }

    public static void ThreadsWithSmallStacksShareAFactorization()
    {
        double[,] a = RandomMatrix(300, 300, z => z.Real), b = RandomMatrix(300, 1, z => z.Imaginary);
        using Factorization lu = LinAlg.Factor(a);
        var options = new Options { Device = Device };
        double[] errors = new double[8];
        Thread[] threads = [.. errors.Select((_, index) => new Thread(
            () => errors[index] = BackwardError(a, b, index % 2 == 0 ? lu.Solve(b) : LinAlg.Solve(a, b, options)),
                256 << 10))];
        foreach (Thread thread in threads) thread.Start();
        foreach (Thread thread in threads) thread.Join();
        That(errors.All(error => error is > 0 and < 30));
    }

    [Gpu]
    public static void DeviceArraysGiveDeviceArraysAndAreFreed()
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Work()
        {
            DeviceArray<double> a = Arrays.ToDevice(M), b = Arrays.ToDevice(B);
            using DeviceArray<double> x = LinAlg.Solve(a, b);
            That(x.Device == "cuda:0" && Assert.Context.MemoryInUse > 0);
            Near(x.ToArray(), 1, 2);
            Near(LinAlg.Factor(a).Solve(b).ToArray(), 1, 2);
            Near(LinAlg.Solve(ArrayView.FromAddress<double>(a.Address, [2, 2]), B), 1, 2);
            Near(Arrays.ToDevice<double>(a.View.Transpose()).ToArray(), 2, 0, 1, 4);
            GC.KeepAlive(a);
        }
        Work();
        Compact();
        Runtime.ReleaseMemory();
        That(Assert.Context is { MemoryInUse: 0, MemoryKept: 0 });
    }

    private static bool Survives(Action<double[,]> use)
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        WeakReference Use()
        {
            double[,] array = M;
            use(array);
            return new WeakReference(array);
        }
        WeakReference weak = Use();
        Compact();
        return weak.IsAlive;
    }
}

internal static class Lifetime
{
    /// <summary>Finalizers meet released contexts, and exit meets live handles.</summary>
    public static void LeaveUndisposed(string device)
    {
        Parallel.For(0, 8, thread =>
        {
            using var context = new Context(device);
            for (int round = 0; round < 100; ++round)
            {
                Near(LinAlg.Factor(M, new() { Context = context, OverwriteA = round % 2 == 0 }).Solve(B), 1, 2);
                if (round == 50) GC.Collect();
            }
        });
        GC.Collect();
        Near(LinAlg.Factor(M, new() { Context = new Context(device) }).Solve(B), 1, 2);
    }
}

using System.Collections;
using System.Numerics;
using System.Runtime;
using System.Runtime.CompilerServices;

namespace Towline.Tests;

/// <summary>Marks a test that has no meaning on the CPU.</summary>
[AttributeUsage(AttributeTargets.Method)]
internal sealed class GpuAttribute : Attribute;

/// <summary>What the tests share: checks, small systems, and the device under test.</summary>
internal static class Assert
{
    public static string Device { get; set; } = "";
    public static Context Context { get; set; } = null!;
    public static double[,] M => new double[,] { { 2, 1 }, { 0, 4 } };
    public static double[] B => [4, 8];

    public static void That(bool holds, [CallerArgumentExpression(nameof(holds))] string text = "")
    {
        if (!holds) throw new InvalidOperationException($"expected {text}");
    }

    /// <summary>Compares an array of any rank and type with its elements by rows.</summary>
    public static void Near(IEnumerable found, params Complex[] wanted)
    {
        Complex[] values = [.. found.Cast<object>().Select(Widen)];
        bool near = values.Length == wanted.Length &&
            values.Zip(wanted).All(pair => (pair.First - pair.Second).Magnitude <= 1e-13 * (1 + pair.Second.Magnitude));
        That(near, $"{string.Join(' ', wanted)}, not {string.Join(' ', values)}");
    }

    public static T Throws<T>(Action action, string words = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T exception)
        {
            That(exception.Message.Contains(words), $"\"{words}\" in \"{exception.Message}\"");
            return exception;
        }
        throw new InvalidOperationException($"expected {typeof(T).Name}");
    }

    public static Complex Widen(object value) => value switch
    {
        ComplexF number => number,
        Complex number => number,
        _ => Convert.ToDouble(value, null),
    };

    public static T[,] RandomMatrix<T>(int rows, int columns, Func<Complex, T> convert, int seed = 1)
    {
        var random = new Random(seed);
        var matrix = new T[rows, columns];
        for (int i = 0; i < rows; ++i)
        {
            for (int j = 0; j < columns; ++j)
            {
                matrix[i, j] = convert(new(random.NextDouble() - 0.5, random.NextDouble() - 0.5));
            }
        }
        return matrix;
    }

    /// <summary>The worst column's |b - a x| / (|a| |x| sqrt(n) eps), which Towline keeps below 30.</summary>
    public static double BackwardError<T>(T[,] a, T[,] b, T[,] x) where T : struct
    {
        double epsilon = default(T) is float or ComplexF ? Math.ScaleB(1, -23) : Math.ScaleB(1, -52);
        int[] rows = [.. Enumerable.Range(0, a.GetLength(0))];
        double Norm(Func<int, Complex> column) => rows.Sum(i => column(i).Magnitude);
        Complex Residual(int i, int k) =>
            rows.Aggregate(Widen(b[i, k]), (sum, j) => sum - Widen(a[i, j]) * Widen(x[j, k]));
        double scale = rows.Max(j => Norm(i => Widen(a[i, j]))) * Math.Sqrt(rows.Length) * epsilon;
        return Enumerable.Range(0, b.GetLength(1))
            .Select(k => Norm(i => Residual(i, k)) / Norm(i => Widen(x[i, k])) / scale).Aggregate(Math.Max);
    }

    /// <summary>Collects, finalizes, and moves whatever can be moved.</summary>
    public static void Compact()
    {
        for (int round = 0; round < 3; ++round)
        {
            GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            GC.WaitForPendingFinalizers();
        }
    }

    public static Options Watching(Action<double> action) => new() { Progress = new Listener(action) };

    public static List<WarningEventArgs> WarningsOf(Action action)
    {
        var seen = new List<WarningEventArgs>();
        void Note(object? sender, WarningEventArgs warning) => seen.Add(warning);
        Runtime.Warning += Note;
        try
        {
            action();
        }
        finally
        {
            Runtime.Warning -= Note;
        }
        return seen;
    }

    private sealed class Listener(Action<double> action) : IProgress<double>
    {
        public void Report(double value) => action(value);
    }
}

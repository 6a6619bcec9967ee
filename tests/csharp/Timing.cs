using System.Diagnostics;
using System.Numerics;

namespace Towline.Tests;

internal static class Timing
{
    /// <summary>The twin of time_solve.c, which says what it prints.</summary>
    public static void Print(IEnumerable<int> orders)
    {
        foreach (int n in orders)
        {
            var a = new Complex[n, n];
            var b = new Complex[n];
            ulong state = 1;
            double Next() => ((state = state * 6364136223846793005 + 1) >> 11) / 9007199254740992.0 - 0.5;
            for (int i = 0; i < n; ++i)
            {
                for (int j = 0; j < n; ++j) b[i] += a[i, j] = new(Next(), Next());
            }
            Complex[] x = LinAlg.Solve(a, b);
            var seconds = new List<double>();
            for (var all = Stopwatch.StartNew(); seconds.Count < 5 || all.Elapsed.TotalSeconds < 0.4;)
            {
                long start = Stopwatch.GetTimestamp();
                x = LinAlg.Solve(a, b);
                seconds.Add((double)(Stopwatch.GetTimestamp() - start) / Stopwatch.Frequency);
            }
            seconds.Sort();
            double error = x.Sum(value => (value - 1).Magnitude) / n;
            Console.WriteLine($"{n} {Runtime.LastReport().Device} {seconds[seconds.Count / 2]} {error}");
        }
    }
}

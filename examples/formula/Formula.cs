// Squares an array in place, and fills a matrix from a Green's function.
using System.Numerics;
using Towline;

Complex[] z = [new(1, 1), 2, new(0, 3)];
Formula.Evaluate("z = z**2", ("z", z));
Console.WriteLine(string.Join(' ', z));

double[] x = [.. Enumerable.Range(0, 1000).Select(i => Math.Cos(i))];
double[] y = [.. Enumerable.Range(0, 1000).Select(i => Math.Sin(i))];
var g = Formula.Evaluate<Complex[,]>(
    "r = hypot(x - xt, y - yt); where(r > 0, exp(-1j*k*r)/r, 0)",
    ("x", ArrayView.Of(x).NewAxis(1)), ("xt", x), ("y", ArrayView.Of(y).NewAxis(1)), ("yt", y), ("k", 2.0));
Console.WriteLine($"{g.GetLength(0)} x {g.GetLength(1)}: {Runtime.LastReport()}");

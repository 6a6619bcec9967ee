// Scattering from a conducting cylinder, as in cylinder.f90, compared with the exact series.
// Usage: dotnet Scattering.dll [n ka]
using System.Numerics;
using System.Runtime.InteropServices;
using Towline;

int n = 512;
double ka = 16;
if (args.Length > 0 && !(args.Length == 2 && int.TryParse(args[0], out n) && double.TryParse(args[1], out ka) &&
    ka >= 1e-6 && 2 * ka <= n && n is >= 2 and <= 46340))
{
    Console.Error.WriteLine("usage: Scattering [n ka], with n up to 46340 and ka from 1e-6 to n / 2");
    return 2;
}

const double EulerGamma = 0.5772156649015329;
Complex j = Complex.ImaginaryOne;
double kh = 2 * Math.PI * ka / n;
double[] points = [.. Enumerable.Range(0, n).Select(i => 2 * Math.PI * i / n)];

// On a circle each row is a rotation of the first. Only the fill makes use of that.
Complex[] coupling = [.. points.Select(angle => Math.Sin(angle / 2))
    .Select(half => kh / 4 * (Hankel2(0, 2 * ka * half) + j * half * Hankel2(1, 2 * ka * half)))];
coupling[0] = kh / 4 * (1 - 2 * j / Math.PI * (Math.Log(kh / (4 * Math.PI)) + EulerGamma)) + 0.5 - 0.5 / n;
var z = new Complex[n, n];
Parallel.For(0, n, row =>
{
    for (int column = 0; column < n; ++column) z[row, column] = coupling[Math.Abs(row - column)];
});
Complex[] excitation = [.. points.Select(Math.Cos).Select(cosine => (1 - cosine) * Complex.Exp(-j * ka * cosine))];

Complex[] current = LinAlg.Solve(z, excitation, out Report report);

double error = Enumerable.Range(0, 181).Select(degrees => degrees * Math.PI / 180)
    .Select(angle => Math.Abs(CrossSection(angle) / ExactCrossSection(angle) - 1)).Aggregate(Math.Max);
Console.WriteLine($"C#: n = {n}, ka = {ka}: {report}; largest relative error {error:0.0e+00}");
if (error <= 1e-3) return 0;
Console.Error.WriteLine("The error is above 0.1%: choose a larger n.");
return 1;

double CrossSection(double angle)
{
    Complex field = points.Zip(current, (point, amount) => amount * Complex.Exp(j * ka * Math.Cos(point - angle)))
        .Aggregate(Complex.Add);
    return Math.Pow(kh * field.Magnitude, 2) / (8 * Math.PI);
}

double ExactCrossSection(double angle)
{
    Complex field = Enumerable.Range(0, (int)(ka + 8 * Math.Cbrt(ka)) + 4)
        .Select(order => (order == 0 ? 1 : 2) * BesselJ(order, ka) / Hankel2(order, ka) * Math.Cos(order * angle))
        .Aggregate(Complex.Add);
    return 2 / Math.PI * Math.Pow(field.Magnitude, 2);
}

static Complex Hankel2(int order, double x) => new(BesselJ(order, x), -BesselY(order, x));

// .NET has no Bessel functions, and the C library does.
static double BesselJ(int order, double x) => OperatingSystem.IsWindows() ? _jn(order, x) : jn(order, x);
static double BesselY(int order, double x) => OperatingSystem.IsWindows() ? _yn(order, x) : yn(order, x);

[DllImport("libm.so.6")] static extern double jn(int order, double x);
[DllImport("libm.so.6")] static extern double yn(int order, double x);
[DllImport("ucrtbase")] static extern double _jn(int order, double x);
[DllImport("ucrtbase")] static extern double _yn(int order, double x);

using System.Numerics;
using Towline;

Complex[,] a = { { 2, 1 }, { 0, 4 } };
Complex[] b = { 4, 8 };
Complex[] x = LinAlg.Solve(a, b);
System.Console.WriteLine($"{Runtime.Version} {x[0].Real:f1} {x[1].Real:f1}");

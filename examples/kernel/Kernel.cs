// Compiles a CUDA kernel and runs it on ordinary arrays.
using Towline;

const string Source = """
    __global__ void axpy(int n, double a, const double* x, double* y) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    }
    """;

double[] x = [1, 2, 3], y = [1, 1, 1];
try
{
    using var axpy = new Kernel(Source, "axpy");
    axpy.Launch((x.Length + 255) / 256, 256, x.Length, 2.0, x, y);
    Console.WriteLine(string.Join(' ', y));
}
catch (DeviceException error) when (Runtime.Devices().Count == 0)
{
    Console.WriteLine($"A kernel needs a GPU. {error.Message}");
}

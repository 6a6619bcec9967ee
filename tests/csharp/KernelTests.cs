using static Towline.Tests.Assert;

namespace Towline.Tests;

internal static class KernelTests
{
    private const string Source = """
        __global__ void fill(long long* out, const float* in, float k, bool add) {
          extern __shared__ long long room[];
          const int i = threadIdx.y + blockDim.y * blockIdx.z;
          room[threadIdx.y] = k * in[i];
          out[i] = room[threadIdx.y] + (add ? EXTRA : 0);
        }
        """;

    private static ReadOnlySpan<byte> Ptx => """
        .version 7.0
        .target sm_75
        .address_size 64
        .visible .entry store(.param .u64 out, .param .u32 value) {
          .reg .u64 %a;
          .reg .u32 %v;
          ld.param.u64 %a, [out];
          ld.param.u32 %v, [value];
          st.u32 [%a], %v;
          ret;
        }
        """u8;

    public static void TheCompilersWholeLogComesBack()
    {
        string many = string.Concat(Enumerable.Range(0, 60).Select(i => $"missing_{i};\n"));
        Throws<CompileException>(() => _ = new Kernel($"__global__ void f() {{\n{many}}}", "f"), "missing_59");
        using var warned = new Kernel("__global__ void f() { int idle; }", "f");
        That(warned.Log.Contains("idle"));
        Throws<ArgumentException>(() => _ = new Kernel(Source, "fill", ["-DA=\"b\""]), "double quote");
    }

    public static void ArgumentsAreCheckedAndALaunchNeedsAGpu()
    {
        var store = Kernel.Load(Ptx, "store", "int* out, int value");
        Throws<ArrayTypeMismatchException>(() => store.Launch(1, 1, new int[1]));
        Throws<ArrayTypeMismatchException>(() => store.Launch(1, 1, new float[1], 2));
        Throws<DeviceException>(() => store.LaunchWith(1, 1, [new int[1], 2], options: new() { Device = "cuda:63" }));
        store.Dispose();
        Throws<ObjectDisposedException>(() => store.Launch(1, 1, new int[1], 2));
    }

    [Gpu]
    public static void CompiledAndLoadedKernelsRunOnHostAndDeviceArrays()
    {
        using var fill = new Kernel(Source, "fill", ["-DEXTRA=(50 + 50)"]);
        using DeviceArray<float> given = Arrays.ToDevice(new float[] { 1, 2, 3, 4, 5, 6 });
        var found = new long[6];
        fill.LaunchWith(new(1, 1, 3), new(1, 2), [found, given, 2.0, true], sharedBytes: 16);
        Near(found, 102, 104, 106, 108, 110, 112);

        using var store = Kernel.Load(Ptx, "store", "int* out, int value");
        int[] pair = [1, 1];
        store.Launch(1, 1, ArrayView.Of(pair).Slice(0, 1, 1), 7);
        Near(pair, 1, 7);
    }
}

namespace Towline;

/// <summary>A number of blocks or of threads, along up to three axes.</summary>
/// <param name="X">The number along x.</param>
/// <param name="Y">The number along y.</param>
/// <param name="Z">The number along z.</param>
public readonly record struct Extent(long X, long Y = 1, long Z = 1)
{
    /// <summary>A number along x alone.</summary>
    public static implicit operator Extent(long x) => new(x);
}

/// <summary>
/// A CUDA kernel. Making one needs no GPU, and many threads may launch it at once. It is released on
/// disposal or collection.
/// </summary>
public sealed unsafe class Kernel : IDisposable
{
    private readonly KernelHandle handle;

    /// <summary>Compiles a kernel from CUDA C++.</summary>
    /// <param name="source">The source text.</param>
    /// <param name="name">A __global__ function, with any namespace and template arguments.</param>
    /// <param name="flags">NVRTC's options, such as "-DWIDTH=32".</param>
    /// <param name="options">The device for which to compile.</param>
    /// <exception cref="CompileException">It holds all that the compiler said.</exception>
    public Kernel(string source, string name, IEnumerable<string>? flags = null, Options? options = null)
    {
        string joined = string.Join(' ', (flags ?? []).Select(flag => Text.Whole(flag, nameof(flags)).Contains('"')
            ? throw new ArgumentException("A flag cannot hold a double quote; use #define in the source.",
                nameof(flags))
            : $"\"{flag}\""));
        using var call = new Call(options);
        int status = Native.tow_kernel_compile(
            call.Context, Text.Whole(source, nameof(source)), Text.Whole(name, nameof(name)), joined, out handle,
                in call.Raw);
        Log = Native.tow_last_compiler_log();
        if (status == Native.TOW_ERROR_COMPILE && Log != "")
        {
            throw new CompileException($"Kernel: {name} did not compile:\n{Log}");
        }
        call.Finish(status);
    }

    private Kernel(KernelHandle handle) => this.handle = handle;

    /// <summary>The compiler's warnings.</summary>
    public string Log { get; } = "";

    /// <summary>Takes a kernel from what nvcc built.</summary>
    /// <param name="image">PTX or a cubin, which is copied.</param>
    /// <param name="name">The kernel's name.</param>
    /// <param name="parameters">For an extern "C" kernel, its parameters, as in "const double* x, int n".</param>
    /// <param name="options">The context.</param>
    public static Kernel Load(ReadOnlySpan<byte> image, string name, string? parameters = null, Options? options = null)
    {
        using var call = new Call(options);
        fixed (byte* first = image)
        {
            call.Finish(Native.tow_kernel_load(call.Context, first, image.Length, Text.Whole(name, nameof(name)),
                parameters is null ? null : Text.Whole(parameters, nameof(parameters)), out KernelHandle made,
                    in call.Raw));
            return new Kernel(made);
        }
    }

    /// <summary>Runs the kernel, and returns when it has finished.</summary>
    /// <param name="grid">The number of blocks.</param>
    /// <param name="block">The number of threads in each.</param>
    /// <param name="arguments">
    /// A pointer takes an array of its own element type. One that is not contiguous on the GPU is copied
    /// there, and back unless the pointer is to const. A number is converted if its parameter can hold it.
    /// </param>
    /// <exception cref="DeviceException">There is no GPU, or the kernel faulted.</exception>
    public void Launch(Extent grid, Extent block, params Argument[] arguments) => LaunchWith(grid, block, arguments);

    /// <summary>Runs the kernel with dynamic shared memory for each block, or with options.</summary>
    public void LaunchWith(Extent grid, Extent block, Argument[] arguments, int sharedBytes = 0,
        Options? options = null)
    {
        ArgumentNullException.ThrowIfNull(arguments);
        var launch = new tow_launch { size = sizeof(tow_launch), shared_bytes = sharedBytes };
        (launch.grid[0], launch.grid[1], launch.grid[2]) = grid;
        (launch.block[0], launch.block[1], launch.block[2]) = block;
        using var call = new Call(options);
        using var open = new Hold(handle);
        using var holds = new Holds();
        fixed (tow_array* first = Array.ConvertAll(arguments, holds.Add))
        {
            call.Finish(Native.tow_kernel_launch(call.Context, open.Number, in launch, arguments.Length, first,
                in call.Raw));
        }
    }

    /// <summary>Unloads the kernel, once running launches have finished.</summary>
    public void Dispose() => handle.Dispose();
}

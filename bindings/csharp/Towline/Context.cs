using System.Runtime.InteropServices;

namespace Towline;

/// <summary>
/// A device and limits, for the calls that name it in their <see cref="Options"/> or are made inside
/// <see cref="Enter"/>. Arrays and factorizations made in it outlive it.
/// </summary>
public sealed unsafe class Context : IDisposable
{
    /// <summary>Makes a context, and starts no device.</summary>
    /// <param name="device">"auto", "cpu", "cuda" or "cuda:1". The default is TOWLINE_DEVICE, or else "auto".</param>
    /// <param name="memoryLimit">The most bytes to hold on each GPU, or 0 for no limit.</param>
    /// <param name="threads">The most host threads of one call, or 0 for this process's share.</param>
    public Context(string? device = null, long memoryLimit = 0, int threads = 0)
    {
        var options = new tow_context_options
        {
            size = sizeof(tow_context_options),
            threads = threads,
            device = Text.Allocate(device, nameof(device)),
            memory_limit = memoryLimit,
        };
        int status = Native.tow_context_create(out ContextHandle handle, in options);
        Marshal.FreeCoTaskMem(options.device);
        TowlineException.Check(status);
        Handle = handle;
    }

    /// <summary>The device that calls ask for.</summary>
    public string Device
    {
        get
        {
            tow_context_info info = Describe();
            return Text.Read(info.device);
        }
    }

    /// <summary>The most host threads that one call uses.</summary>
    public int Threads => Describe().threads;

    /// <summary>The most bytes held on each GPU, or 0.</summary>
    public long MemoryLimit => Describe().memory_limit;

    /// <summary>Bytes of GPU memory in arrays, factorizations and running calls.</summary>
    public long MemoryInUse => Describe().memory_in_use;

    /// <summary>Bytes of GPU memory kept for later calls.</summary>
    public long MemoryKept => Describe().memory_kept;

    internal ContextHandle Handle { get; }

    /// <summary>Makes this the calling thread's default, until the result is disposed of.</summary>
    public Scope Enter() => new(this);

    /// <summary>Releases the context, once no call or scope is using it.</summary>
    public void Dispose() => Handle.Dispose();

    private tow_context_info Describe()
    {
        using var open = new Hold(Handle);
        var info = new tow_context_info { size = sizeof(tow_context_info) };
        TowlineException.Check(Native.tow_context_describe(open.Number, ref info));
        return info;
    }

    /// <summary>A stay in a context. It belongs to one thread, so the compiler keeps it from an await.</summary>
    public readonly ref struct Scope
    {
        private readonly Stay? stay;

        internal Scope(Context context) => stay = new Stay(context.Handle);

        /// <summary>Brings back the thread's earlier default.</summary>
        public void Dispose() => stay?.End();
    }

    // A class, so that copies of a scope end it only once.
    private sealed class Stay
    {
        private readonly nint previous;
        private Hold? open;

        public Stay(ContextHandle handle)
        {
            open = new Hold(handle);
            TowlineException.Check(Native.tow_context_set_default(open.Value.Number, out previous));
        }

        public void End()
        {
            if (open is not Hold hold) return;
            open = null;
            int status = Native.tow_context_set_default(previous, out _);
            hold.Dispose();
            TowlineException.Check(status);
        }
    }
}

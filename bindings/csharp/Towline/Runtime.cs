using System.Diagnostics;

namespace Towline;

/// <summary>A GPU.</summary>
/// <param name="Index">Its number, as CUDA counts.</param>
/// <param name="Name">The maker's name for it.</param>
/// <param name="Memory">Its memory in bytes.</param>
/// <param name="Capability">Its compute capability.</param>
/// <param name="Multiprocessors">The number of its multiprocessors.</param>
public sealed record DeviceInfo(int Index, string Name, long Memory, Version Capability, int Multiprocessors)
{
    /// <summary>Its name as <see cref="Options.Device"/> takes it, such as "cuda:0".</summary>
    public override string ToString() => $"cuda:{Index}";
}

/// <summary>The library as a whole: its devices, reports and warnings.</summary>
public static unsafe class Runtime
{
    /// <summary>
    /// Raised on the calling thread when a call's outputs are valid but in doubt. An exception from a
    /// handler reaches the caller. With no handler, warnings go to <see cref="Trace"/>.
    /// </summary>
    public static event EventHandler<WarningEventArgs>? Warning;

    /// <summary>The native library's version, such as "0.3.0".</summary>
    public static string Version => Native.tow_version();

    /// <summary>The GPUs, driver and libraries found, and what to do about any that is missing.</summary>
    public static string SystemInfo() => Native.tow_system_info();

    /// <summary>Lists the GPUs, and starts none. There are none without a usable driver.</summary>
    public static IReadOnlyList<DeviceInfo> Devices()
    {
        var found = new DeviceInfo[Native.tow_device_count()];
        for (int index = 0; index < found.Length; ++index)
        {
            var info = new tow_device_info { size = sizeof(tow_device_info) };
            TowlineException.Check(Native.tow_device_describe(index, ref info));
            var capability = new Version(info.capability_major, info.capability_minor);
            found[index] = new(index, Text.Read(info.name), info.memory, capability, info.multiprocessors);
        }
        return found;
    }

    /// <summary>The report of this thread's latest operation. Before the first, its device is empty.</summary>
    public static Report LastReport()
    {
        var raw = new tow_report { size = sizeof(tow_report) };
        TowlineException.Check(Native.tow_last_report(ref raw));
        return new((Status)raw.status, Text.Read(raw.device), Text.Read(raw.method), Text.Read(raw.reason),
            raw.seconds, raw.rcond, raw.refinement_steps)
        { FailedPivot = raw.failed_pivot, Residual = raw.residual };
    }

    /// <summary>Gives back the GPU and staging memory that a context keeps between calls.</summary>
    public static void ReleaseMemory(Context? context = null)
    {
        using var open = new Hold(context?.Handle);
        TowlineException.Check(Native.tow_release_memory(open.Number));
    }

    /// <summary>Adds a folder in which to look for NVIDIA's libraries, ahead of the system's.</summary>
    public static void AddLibraryFolder(string folder) =>
        TowlineException.Check(Native.tow_add_library_folder(Text.Whole(folder, nameof(folder))));

    internal static void Warn(Status status, string message)
    {
        if (Warning is { } handlers) handlers(null, new WarningEventArgs(status, message));
        else Trace.TraceWarning("Towline: " + message);
    }
}

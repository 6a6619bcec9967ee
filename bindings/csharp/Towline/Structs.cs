// The structs of towline.h, under its own names. A test compares their layouts with the header's.
#pragma warning disable CS0649 // The library fills some of the fields.

using System.Runtime.InteropServices;

namespace Towline;

internal unsafe struct tow_array
{
    public nint data;
    public int dtype;
    public int rank;
    public int memory;
    public int device;
    public ulong flags;
    public fixed long shape[Native.TOW_MAX_RANK];
    public fixed long strides[Native.TOW_MAX_RANK];
}

internal unsafe struct tow_report
{
    public int size;
    public int status;
    public double seconds;
    public double rcond;
    public long refinement_steps;
    public fixed byte device[64];
    public fixed byte method[64];
    public fixed byte reason[512];
    public long failed_pivot;
    public double residual;
}

internal unsafe struct tow_options
{
    public int size;
    public int flags;
    public nint device;
    public tow_report* report;
    public nint stream;
    public delegate* unmanaged[Cdecl]<double, nint, int> progress;
    public nint progress_data;
    public int index_base;
    public int precision;
    public int check;
    public int reserved;
    public tow_array* status;
    public int assume_a;
    public int triangle;
    public double tolerance;
    public int method;
    public int reserved_2;
}

internal struct tow_factorization_info
{
    public int size;
    public int method;
    public int dtype;
    public int reserved;
    public long order;
    public long bytes;
}

internal struct tow_named_array
{
    public nint name;
    public tow_array array;
}

internal unsafe struct tow_launch
{
    public int size;
    public int shared_bytes;
    public fixed long grid[3];
    public fixed long block[3];
}

internal struct tow_context_options
{
    public int size;
    public int threads;
    public nint device;
    public long memory_limit;
}

internal unsafe struct tow_context_info
{
    public int size;
    public int threads;
    public long memory_limit;
    public long memory_in_use;
    public long memory_kept;
    public fixed byte device[256];
}

internal unsafe struct tow_device_info
{
    public int size;
    public int multiprocessors;
    public int capability_major;
    public int capability_minor;
    public long memory;
    public fixed byte name[256];
}

internal static unsafe class Text
{
    public static string Read(byte* letters) => Marshal.PtrToStringUTF8((nint)letters)!;

    /// <summary>C would take a null character for the end of the text.</summary>
    public static string Whole(string text, string name)
    {
        ArgumentNullException.ThrowIfNull(text, name);
        return text.Contains('\0') ? throw new ArgumentException("The text holds a null character.", name) : text;
    }

    /// <summary>A copy to free with <see cref="Marshal.FreeCoTaskMem"/>, or zero for null.</summary>
    public static nint Allocate(string? text, string name) =>
        text is null ? 0 : Marshal.StringToCoTaskMemUTF8(Whole(text, name));
}

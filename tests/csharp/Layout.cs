using System.Reflection;
using System.Runtime.InteropServices;

namespace Towline.Tests;

internal static class Layout
{
    /// <summary>Prints the binding's structs and statuses, for comparison with the header's.</summary>
    public static void Print()
    {
        foreach (Type type in typeof(LinAlg).Assembly.GetTypes().Where(type => type.Name is ['t', 'o', 'w', '_', ..]))
        {
            Console.WriteLine($"{type.Name} {Marshal.SizeOf(type)}");
            foreach (FieldInfo field in type.GetFields())
            {
                Console.WriteLine($"{type.Name}.{field.Name} {Marshal.OffsetOf(type, field.Name)}");
            }
        }
        foreach (Status status in Enum.GetValues<Status>())
        {
            Console.WriteLine($"{status.ToString().ToUpperInvariant()} {(int)status}");
        }
    }
}

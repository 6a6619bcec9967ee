// Runs every public method of the classes named *Tests on a device, or one of the tools.
// Test frameworks come from a NuGet server, which the build does without.
using System.Reflection;
using Towline;
using Towline.Tests;

switch (args)
{
    case ["layout"]:
        Layout.Print();
        return 0;
    case ["undisposed", string device]:
        Lifetime.LeaveUndisposed(device);
        return 0;
    case ["time", .. var orders]:
        Timing.Print(orders.Select(int.Parse));
        return 0;
    case ["test", string device, .. var names]:
        return Run(device, names);
    default:
        Console.Error.WriteLine("usage: Tests.dll test DEVICE [NAME...] | undisposed DEVICE | time N... | layout");
        return 2;
}

static int Run(string device, string[] names)
{
    Assert.Device = device;
    var tests = Assembly.GetExecutingAssembly().GetTypes()
        .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
        .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
        .Where(test => names.Length == 0 || names.Contains(test.Name) || names.Contains(test.DeclaringType!.Name))
        .Where(test => device != "cpu" || !test.IsDefined(typeof(GpuAttribute)));
    int passed = 0, failed = 0;
    foreach (MethodInfo test in tests)
    {
        using var context = new Context(device);
        using var scope = context.Enter();
        Assert.Context = context;
        try
        {
            test.Invoke(null, null);
            ++passed;
        }
        catch (TargetInvocationException failure)
        {
            Console.WriteLine($"FAILED {test.Name}: {failure.InnerException}");
            ++failed;
        }
    }
    Console.WriteLine($"{passed} passed, {failed} failed");
    return passed > 0 && failed == 0 ? 0 : 1;
}

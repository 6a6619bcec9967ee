using System.Reflection;
using System.Runtime.CompilerServices;

namespace Towline;

/// <summary>Runs a few statements on each element of some arrays, in one pass, on the GPU or on all cores.</summary>
public static unsafe class Formula
{
    /// <summary>Runs a formula that ends in an assignment, such as "z = z**2".</summary>
    /// <param name="formula">Statements. An assignment to one of the names writes into that array.</param>
    /// <param name="names">Arrays, which line up at their last axes and broadcast, and numbers.</param>
    /// <exception cref="CompileException">The text is not a valid formula.</exception>
    public static void Evaluate(string formula, params (string Name, Argument Value)[] names) =>
        Evaluate(formula, null, names);

    /// <summary>Runs a formula that ends in an assignment, with options.</summary>
    public static void Evaluate(string formula, Options? options, params (string Name, Argument Value)[] names)
    {
        using var holds = new Holds();
        Run(formula, Table(names, holds), in Unsafe.NullRef<tow_array>(), options);
    }

    /// <summary>Runs a formula, and returns its last expression in a new array.</summary>
    /// <typeparam name="TArray">
    /// An array of the expression's rank, such as <c>Complex[,]</c>, or a <see cref="DeviceArray{T}"/> or
    /// <see cref="HostArray{T}"/>. Its elements may be of the expression's kind or a wider one.
    /// </typeparam>
    public static TArray Evaluate<TArray>(string formula, params (string Name, Argument Value)[] names)
        where TArray : class =>
        Evaluate<TArray>(formula, null, names);

    /// <summary>Runs a formula with options, and returns its last expression in a new array.</summary>
    public static TArray Evaluate<TArray>(string formula, Options? options,
        params (string Name, Argument Value)[] names)
        where TArray : class
    {
        using var holds = new Holds();
        tow_named_array[] table = Table(names, holds);
        tow_array wanted = default;
        using (var call = new Call(null))
        {
            fixed (tow_named_array* first = table)
            {
                call.Finish(Native.tow_evaluate_describe(
                    Text.Whole(formula, nameof(formula)), table.Length, first, ref wanted, null, in call.Raw));
            }
        }
        if (wanted.dtype == 0) throw new ArgumentException("The formula ends in an assignment, so it has no value.",
            nameof(formula));

        object result = Allocate(typeof(TArray), new ArrayView(null, wanted).Shape, Place(table, options));
        try
        {
            Run(formula, table, holds.Add(result is Array array ? array : (Argument)(NativeArray)result), options);
            return (TArray)result;
        }
        catch
        {
            (result as NativeArray)?.Dispose();
            throw;
        }
    }

    private static tow_named_array[] Table((string, Argument)[] names, Holds holds)
    {
        ArgumentNullException.ThrowIfNull(names);
        return Array.ConvertAll(names, holds.Add);
    }

    private static void Run(string formula, tow_named_array[] table, in tow_array result, Options? options)
    {
        using var call = new Call(options);
        fixed (tow_named_array* first = table)
        {
            call.Finish(Native.tow_evaluate(
                call.Context, Text.Whole(formula, nameof(formula)), table.Length, first, in result, in call.Raw));
        }
    }

    /// <summary>A result in device memory goes to the GPU that holds the arrays, if one does.</summary>
    private static Options Place(tow_named_array[] table, Options? options)
    {
        foreach (tow_named_array each in table.Where(each => each.array.data != 0))
        {
            int memory = 0, gpu = -1;
            TowlineException.Check(Native.tow_memory_kind((void*)each.array.data, &memory, &gpu));
            if (gpu >= 0) return new Options { Context = options?.Context, Device = $"cuda:{gpu}" };
        }
        return new Options { Context = options?.Context, Device = options?.Device };
    }

    private static object Allocate(Type type, long[] shape, Options options)
    {
        if (type.IsArray)
        {
            return type.GetArrayRank() == shape.Length
                ? Array.CreateInstance(type.GetElementType()!, shape)
                : throw new ArgumentException($"The formula's value has rank {shape.Length}, so it is no {type.Name}.");
        }
        Type? kind = type.IsGenericType ? type.GetGenericTypeDefinition() : null;
        object[] arguments = kind == typeof(DeviceArray<>) ? [shape, Order.RowMajor, options]
            : kind == typeof(HostArray<>) ? [shape, true, Order.RowMajor, options]
            : throw new ArgumentException($"A formula gives an array, a DeviceArray or a HostArray, not {type.Name}.");
        return type.GetConstructors()[0].Invoke(BindingFlags.DoNotWrapExceptions, null, arguments, null);
    }
}

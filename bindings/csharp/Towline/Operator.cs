using System.Diagnostics.CodeAnalysis;

namespace Towline;

/// <summary>
/// A matrix that is given by its entries, and is not stored. <see cref="LinAlg"/> solves with it, factors it
/// and multiplies by it. Many threads may use one at once. It is released on disposal or collection.
/// </summary>
[SuppressMessage("Naming", "CA1716", Justification = "It has this name in every language.")]
public sealed unsafe class Operator : IDisposable
{
    internal readonly OperatorHandle Handle;

    /// <summary>Its type and shape, with no data.</summary>
    internal readonly ArrayView Outline;

    private delegate int Maker(Operands operands, out OperatorHandle made);

    private Operator(Maker make, Filler? filler, ArraySpan points, Options? options)
    {
        OperatorHandle? made = null;
        try
        {
            Operands.Pass(options, p => make(p, out made), points);
            Handle = made!;
            Handle.Filler = filler;
            tow_array outline = default;
            TowlineException.Check(Native.tow_operator_describe(Handle.DangerousGetHandle(), ref outline));
            Outline = new(null, outline);
        }
        catch
        {
            made?.Dispose();
            throw;
        }
    }

    /// <summary>The number of rows.</summary>
    public long Rows => Outline.Shape[0];

    /// <summary>The number of columns.</summary>
    public long Columns => Outline.Shape[1];

    /// <summary>The type of its entries, and of its factors.</summary>
    public Type ElementType => Elements.TypeOf(Outline.Layout.dtype);

    /// <summary>Makes one whose entry at (index(0), index(1)) is a formula's last expression.</summary>
    /// <param name="formula">Statements that assign to none of the names, and end in an expression.</param>
    /// <param name="names">Arrays, broadcast or subscripted, and numbers. They are copied.</param>
    /// <param name="rows">The number of rows.</param>
    /// <param name="columns">The number of columns.</param>
    /// <param name="points">Where each unknown of a square operator lies: n reals, or n x 1 to 3.</param>
    /// <param name="elementType">A floating type; the default is the expression's.</param>
    /// <param name="options">The context, and where indices count from.</param>
    /// <exception cref="CompileException">The text is not a valid formula.</exception>
    public static Operator FromFormula(string formula, (string Name, Argument Value)[] names, long rows, long columns,
        ArraySpan points = default, Type? elementType = null, Options? options = null)
    {
        ArgumentNullException.ThrowIfNull(names);
        string text = Text.Whole(formula, nameof(formula));
        int dtype = elementType is null ? 0 : Elements.CodeOf(elementType);
        using var holds = new Holds();
        tow_named_array[] table = Array.ConvertAll(names, holds.Add);
        int Make(Operands p, out OperatorHandle made)
        {
            fixed (tow_named_array* first = table)
            {
                return Native.tow_operator_from_formula(
                    p.Context, text, table.Length, first, rows, columns, dtype, in p[0], out made, in p.Options);
            }
        }
        return new(Make, null, points, options);
    }

    /// <summary>Makes one from a function, which is kept while the operator or a factorization of it lives.</summary>
    /// <param name="fill">Runs on the thread that uses the operator. What it throws reaches that caller.</param>
    /// <param name="rows">The number of rows.</param>
    /// <param name="columns">The number of columns.</param>
    /// <param name="points">Where each unknown of a square operator lies: n reals, or n x 1 to 3.</param>
    /// <param name="options">The context, and where indices count from.</param>
    public static Operator FromFunction<T>(Fill<T> fill, long rows, long columns, ArraySpan points = default,
        Options? options = null) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(fill);
        int dtype = Elements.CodeOf(typeof(T));
        var filler = new Filler<T>(fill);
        int Make(Operands p, out OperatorHandle made) => Native.tow_operator_from_function(
            p.Context, Filler.Function, filler.Data, rows, columns, dtype, in p[0], out made, in p.Options);
        return new(Make, filler, points, options);
    }

    /// <summary>
    /// Writes destination[i, j] = a[rows[i], columns[j]]. The indices are int or long, and ascend from
    /// <see cref="Options.IndexBase"/>; the default is all of them.
    /// </summary>
    public void CopyTo(ArraySpan destination, ArraySpan rows = default, ArraySpan columns = default,
        Options? options = null)
    {
        using var open = new Hold(Handle);
        Operands.Pass(options,
            p => Native.tow_operator_copy(p.Context, open.Number, in p[0], in p[1], in p[2], in p.Options),
            rows, columns, destination);
    }

    /// <summary>Returns all its entries.</summary>
    public T[,] ToArray<T>(Options? options = null) where T : unmanaged
    {
        var entries = new T[Rows, Columns];
        CopyTo(entries, options: options);
        return entries;
    }

    /// <summary>Frees its tables, once running calls have finished. Its factorizations stay valid.</summary>
    public void Dispose() => Handle.Dispose();
}

// The arrays of these calls have one floating type, which must be complex if the operator's is.
public static unsafe partial class LinAlg
{
    /// <summary>Solves a x = b into an array of the caller's, filling a straight into its factors.</summary>
    public static void Solve(Operator a, ArraySpan b, ArraySpan x, Options? options = null) =>
        Run(a, b, x, options, wantsReport: false);

    /// <summary>Solves a x = b into an array of the caller's, and reports how.</summary>
    public static void Solve(Operator a, ArraySpan b, ArraySpan x, out Report report, Options? options = null) =>
        report = Run(a, b, x, options, wantsReport: true)!;

    /// <summary>Solves a x = b, and returns x in the shape of b.</summary>
    public static T[] Solve<T>(Operator a, T[] b, Options? options = null) where T : unmanaged
    {
        var x = (T[])Results.Like(b);
        Solve(a, b, x, options);
        return x;
    }

    /// <inheritdoc cref="Solve{T}(Operator, T[], Options?)"/>
    public static T[,] Solve<T>(Operator a, T[,] b, Options? options = null) where T : unmanaged
    {
        var x = (T[,])Results.Like(b);
        Solve(a, b, x, options);
        return x;
    }

    /// <summary>Factors an operator in its own element type, to solve with it many times.</summary>
    public static Factorization Factor(Operator a, Options? options = null) =>
        FactorOperator(a, options, wantsReport: false, out _);

    /// <summary>Factors an operator, and reports how.</summary>
    public static Factorization Factor(Operator a, out Report report, Options? options = null) =>
        FactorOperator(a, options, wantsReport: true, out report!);

    /// <summary>c = op(a) b, where b is a vector or a matrix. No more than a few tiles of a are stored.</summary>
    public static void Matmul(Operator a, ArraySpan b, ArraySpan c, Transpose transposeA = Transpose.None,
        Options? options = null)
    {
        using Hold open = Open(a);
        Operands.Pass(options,
            p => Native.tow_operator_matmul(p.Context, (int)transposeA, open.Number, in p[0], in p[1], in p.Options),
            b, c);
    }

    /// <summary>Returns the product op(a) b.</summary>
    public static T[] Matmul<T>(Operator a, T[] b, Transpose transposeA = Transpose.None, Options? options = null)
        where T : unmanaged
    {
        var c = new T[RowsOf(a, transposeA)];
        Matmul(a, b, c, transposeA, options);
        return c;
    }

    /// <inheritdoc cref="Matmul{T}(Operator, T[], Transpose, Options?)"/>
    public static T[,] Matmul<T>(Operator a, T[,] b, Transpose transposeA = Transpose.None, Options? options = null)
        where T : unmanaged
    {
        var c = new T[RowsOf(a, transposeA), Sizes(b).N];
        Matmul(a, b, c, transposeA, options);
        return c;
    }

    private static Hold Open(Operator a)
    {
        ArgumentNullException.ThrowIfNull(a);
        return new Hold(a.Handle);
    }

    private static long RowsOf(Operator a, Transpose transpose)
    {
        ArgumentNullException.ThrowIfNull(a);
        return transpose == Transpose.None ? a.Rows : a.Columns;
    }

    private static Report? Run(Operator a, ArraySpan b, ArraySpan x, Options? options, bool wantsReport)
    {
        using Hold open = Open(a);
        using var call = new Call(options);
        fixed (byte* pinnedB = b, pinnedX = x)
        {
            using ArraySpan.Loan sides = b.Lend(pinnedB), solution = x.Lend(pinnedX);
            return call.Finish(
                Native.tow_operator_solve(call.Context, open.Number, in sides.Array, in solution.Array, in call.Raw),
                wantsReport);
        }
    }

    private static Factorization FactorOperator(Operator a, Options? options, bool wantsReport, out Report? report)
    {
        using Hold open = Open(a);
        using var call = new Call(options);
        int status = Native.tow_operator_factor(call.Context, open.Number, out FactorizationHandle made, in call.Raw);
        made.Filler = a.Handle.Filler;
        try
        {
            report = call.Finish(status, wantsReport);
            return new(made);
        }
        catch
        {
            made.Dispose();
            throw;
        }
    }
}

using System.Numerics;

namespace Towline;

/// <summary>Which matrix is solved with, or multiplied by.</summary>
public enum Transpose
{
    /// <summary>The matrix itself.</summary>
    None = Native.TOW_NO_TRANSPOSE,
    /// <summary>Its transpose.</summary>
    Transpose = Native.TOW_TRANSPOSE,
    /// <summary>Its conjugate transpose.</summary>
    Adjoint = Native.TOW_CONJUGATE_TRANSPOSE,
}

/// <summary>
/// LU, Cholesky or compressed factors, from <see cref="LinAlg.Factor(ArraySpan, Options?)"/>, kept on the device
/// that made them. Many threads may use one at once. It is released on disposal or collection.
/// </summary>
public sealed unsafe class Factorization : IDisposable
{
    private readonly FactorizationHandle handle;

    internal Factorization(ArraySpan a, Options? options, bool wantsReport, out Report? report)
    {
        // A span is pinned no longer than the call, so the factors must not stay in it.
        if (options is { OverwriteA: true } && !a.CanBeHeld) options = options with { OverwriteA = false };
        using var call = new Call(options);
        fixed (byte* pinned = a)
        {
            using ArraySpan.Loan matrix = a.Lend(pinned);
            Hold borrowed = options is { OverwriteA: true } ? new Hold(a.View.Owner) : default;
            int status = Native.tow_factor(call.Context, in matrix.Array, out handle, in call.Raw);
            if (handle.IsInvalid) borrowed.Dispose();
            else handle.Borrowed = borrowed;
            try
            {
                report = call.Finish(status, wantsReport);
            }
            catch
            {
                handle.Dispose();
                throw;
            }
        }
        handle.Weigh(NBytes);
    }

    internal Factorization(FactorizationHandle handle)
    {
        this.handle = handle;
        handle.Weigh(NBytes);
    }

    /// <summary><see cref="SolveMethod.Dense"/> or <see cref="SolveMethod.Compressed"/>.</summary>
    public SolveMethod Method => (SolveMethod)Describe().method;

    /// <summary>The number of the matrix's rows, and of its columns.</summary>
    public long Order => Describe().order;

    /// <summary>The type of the matrix's elements.</summary>
    public Type ElementType => Elements.TypeOf(Describe().dtype);

    /// <summary>The bytes that the factors take, on the host and on GPUs.</summary>
    public long NBytes => Describe().bytes;

    /// <summary>
    /// Makes one from a copy of factors in LAPACK's layout, with pivots counted from
    /// <see cref="Options.IndexBase"/>. Without pivots they are a Cholesky factor, in <see cref="Options.Triangle"/>.
    /// </summary>
    public static Factorization Import(ArraySpan factors, ArraySpan pivots = default, Options? options = null)
    {
        FactorizationHandle? made = null;
        try
        {
            Operands.Pass(options,
                p => Native.tow_factorization_import(p.Context, in p[0], in p[1], out made, in p.Options),
                factors, pivots);
            return new(made!);
        }
        catch
        {
            made?.Dispose();
            throw;
        }
    }

    /// <summary>Writes getrf's factors and pivots, or for a positive definite matrix potrf's and no pivots.</summary>
    public void Export(ArraySpan factors, ArraySpan pivots = default, Options? options = null)
    {
        using var open = new Hold(handle);
        Operands.Pass(options, p => Native.tow_factorization_export(open.Number, in p[0], in p[1], in p.Options),
            factors, pivots);
    }

    /// <summary>Reads what <see cref="Save"/> wrote, which must be all the rest of the stream.</summary>
    /// <exception cref="ArgumentException">The data is damaged, or is not saved factors.</exception>
    public static Factorization Load(Stream source, Options? options = null)
    {
        ArgumentNullException.ThrowIfNull(source);
        using var call = new Call(options);
        using var saved = new NativeBytes();
        saved.ReadToEnd(source);
        int status = Native.tow_factorization_load(call.Context, saved.Data, saved.Length, out FactorizationHandle made,
            in call.Raw);
        try
        {
            call.Finish(status);
            return new(made);
        }
        catch
        {
            made.Dispose();
            throw;
        }
    }

    /// <summary>Writes compressed factors, with their operator if that is a formula.</summary>
    /// <exception cref="NotSupportedException">The factors are dense; use <see cref="Export"/>.</exception>
    public void Save(Stream destination, Options? options = null)
    {
        ArgumentNullException.ThrowIfNull(destination);
        using Call asking = new(null), call = new(options);
        using var open = new Hold(handle);
        using var saved = new NativeBytes();
        asking.Finish(Native.tow_factorization_save(open.Number, 0, 0, out long bytes, in asking.Raw));
        saved.Resize(bytes);
        call.Finish(Native.tow_factorization_save(open.Number, (nint)saved.Data, bytes, out _, in call.Raw));
        saved.WriteTo(destination);
    }

    /// <summary>Writes the inverse, in the shape and type of the matrix or stack that was factored.</summary>
    public void Inv(ArraySpan inverse, Options? options = null)
    {
        using var open = new Hold(handle);
        Operands.Pass(options, p => Native.tow_factorization_inv(open.Number, in p[0], in p.Options), inverse);
    }

    /// <summary>Solves into an array of the caller's, which may be b. A warning from factoring is repeated.</summary>
    public void Solve(ArraySpan b, ArraySpan x, Transpose transpose = Transpose.None, Options? options = null) =>
        Run(b, x, transpose, options, wantsReport: false);

    /// <summary>Solves into an array of the caller's, and reports how.</summary>
    public void Solve(ArraySpan b, ArraySpan x, out Report report, Transpose transpose = Transpose.None,
        Options? options = null) =>
        report = Run(b, x, transpose, options, wantsReport: true)!;

    /// <summary>Solves, and returns x in the shape of b.</summary>
    public T[] Solve<T>(T[] b, Transpose transpose = Transpose.None, Options? options = null) where T : unmanaged =>
        (T[])SolveLike(b, transpose, options);

    /// <inheritdoc cref="Solve{T}(T[], Transpose, Options?)"/>
    public T[,] Solve<T>(T[,] b, Transpose transpose = Transpose.None, Options? options = null) where T : unmanaged =>
        (T[,])SolveLike(b, transpose, options);

    /// <inheritdoc cref="Solve{T}(T[], Transpose, Options?)"/>
    public T[,,] Solve<T>(T[,,] b, Transpose transpose = Transpose.None, Options? options = null) where T : unmanaged =>
        (T[,,])SolveLike(b, transpose, options);

    /// <summary>Solves, and leaves x on the GPU that holds b.</summary>
    public DeviceArray<T> Solve<T>(DeviceArray<T> b, Transpose transpose = Transpose.None, Options? options = null)
        where T : unmanaged
    {
        DeviceArray<T> x = Results.Like(b, options);
        try
        {
            Solve(b, x, transpose, options);
            return x;
        }
        catch
        {
            x.Dispose();
            throw;
        }
    }

    /// <summary>Estimates the reciprocal of the condition number in the 1-norm.</summary>
    public double Rcond()
    {
        double[] rcond = [0];
        Rcond(ArrayView.Of(rcond).At(0, 0));
        return rcond[0];
    }

    /// <summary>Puts the estimate for each matrix in an array of float or double.</summary>
    public void Rcond(ArrayView rcond)
    {
        using var call = new Call(null);
        using Hold open = new(handle), held = new(rcond, out tow_array array);
        call.Finish(Native.tow_factorization_rcond(open.Number, in array, in call.Raw));
    }

    /// <summary>The determinant, as Sign * exp(LogAbsDet).</summary>
    public (Complex Sign, double LogAbsDet) Slogdet()
    {
        Array sign = Array.CreateInstance(ElementType, 1);
        double[] logAbsDet = [0];
        Slogdet(ArrayView.Of(sign).At(0, 0), ArrayView.Of(logAbsDet).At(0, 0));
        Complex wide = sign switch
        {
            float[] value => value[0],
            double[] value => value[0],
            ComplexF[] value => value[0],
            _ => ((Complex[])sign)[0],
        };
        return (wide, logAbsDet[0]);
    }

    /// <summary>Puts each matrix's sign in an array of its element type, and its logarithm in a real one.</summary>
    public void Slogdet(ArrayView sign, ArrayView logAbsDet)
    {
        using var call = new Call(null);
        using Hold open = new(handle), first = new(sign, out tow_array signs),
            second = new(logAbsDet, out tow_array logarithms);
        call.Finish(Native.tow_factorization_slogdet(open.Number, in signs, in logarithms, in call.Raw));
    }

    /// <summary>Frees the factors, once running calls have finished.</summary>
    public void Dispose() => handle.Dispose();

    private tow_factorization_info Describe()
    {
        using var open = new Hold(handle);
        var info = new tow_factorization_info { size = sizeof(tow_factorization_info) };
        TowlineException.Check(Native.tow_factorization_describe(open.Number, ref info));
        return info;
    }

    private Array SolveLike(Array b, Transpose transpose, Options? options)
    {
        Array x = Results.Like(b);
        Solve(b, x, transpose, options);
        return x;
    }

    private Report? Run(ArraySpan b, ArraySpan x, Transpose transpose, Options? options, bool wantsReport)
    {
        using var call = new Call(options);
        using var open = new Hold(handle);
        fixed (byte* pinnedB = b, pinnedX = x)
        {
            using ArraySpan.Loan sides = b.Lend(pinnedB), solution = x.Lend(pinnedX);
            return call.Finish(
                Native.tow_factorization_solve(open.Number, (int)transpose, in sides.Array, in solution.Array,
                    in call.Raw),
                wantsReport);
        }
    }
}

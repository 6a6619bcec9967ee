using System.Numerics;
using System.Runtime.CompilerServices;

namespace Towline;

/// <summary>The arguments of one call into the library, held in place while it lasts.</summary>
internal readonly unsafe struct Operands(nint context, tow_array* arrays, tow_options* options)
{
    public nint Context => context;

    public ref readonly tow_options Options => ref *options;

    /// <summary>Null for an array that was left as <c>default</c>.</summary>
    public ref readonly tow_array this[int index] =>
        ref arrays[index].dtype == 0 ? ref Unsafe.NullRef<tow_array>() : ref arrays[index];

    /// <summary>Calls the function with these arrays, and throws or warns as its status asks.</summary>
    public static void Pass(Options? options, Func<Operands, int> function, ArraySpan a, ArraySpan b = default,
        ArraySpan c = default, ArraySpan d = default, ArraySpan e = default, ArraySpan f = default,
        ArraySpan g = default)
    {
        using var call = new Call(options);
        fixed (byte* atA = a, atB = b, atC = c, atD = d, atE = e, atF = f, atG = g)
        {
            using ArraySpan.Loan loanA = a.Lend(atA), loanB = b.Lend(atB), loanC = c.Lend(atC), loanD = d.Lend(atD),
                loanE = e.Lend(atE), loanF = f.Lend(atF), loanG = g.Lend(atG);
            tow_array* lent = stackalloc[]
            {
                loanA.Array, loanB.Array, loanC.Array, loanD.Array, loanE.Array, loanF.Array, loanG.Array,
            };
            tow_options raw = call.Raw;
            call.Finish(function(new Operands(call.Context, lent, &raw)));
        }
    }

    /// <summary>An array of rank 0. It is real if the number is, so that it suits real arrays.</summary>
    public static ArraySpan Number(Complex? value) => value switch
    {
        null => default(ArraySpan),
        { Imaginary: 0 } real => First(new[] { real.Real }),
        { } number => First(new[] { number }),
    };

    /// <summary>A vector's first element, as an array of rank 0.</summary>
    public static ArrayView First(Array vector) => ArrayView.Of(vector).At(0, 0);
}

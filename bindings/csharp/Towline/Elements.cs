using System.Numerics;

namespace Towline;

/// <summary>A complex number in single precision, which .NET lacks. It has the layout of two floats.</summary>
/// <param name="Real">The real part.</param>
/// <param name="Imaginary">The imaginary part.</param>
public readonly record struct ComplexF(float Real, float Imaginary)
{
    /// <summary>A real number as a complex one.</summary>
    public static implicit operator ComplexF(float value) => new(value, 0);

    /// <summary>Widens both parts.</summary>
    public static implicit operator Complex(ComplexF value) => new(value.Real, value.Imaginary);

    /// <summary>Rounds both parts.</summary>
    public static explicit operator ComplexF(Complex value) => new((float)value.Real, (float)value.Imaginary);
}

/// <summary>The order in which an array's elements are stored.</summary>
public enum Order
{
    /// <summary>The last index runs fastest, as in C#.</summary>
    RowMajor = Native.TOW_ROW_MAJOR,
    /// <summary>The first index runs fastest, as in Fortran.</summary>
    ColumnMajor = Native.TOW_COLUMN_MAJOR,
}

/// <summary>Element types, and the library's codes for them.</summary>
internal static class Elements
{
    private static readonly (Type Type, int Code, int Size)[] known =
    [
        (typeof(float), Native.TOW_FLOAT32, 4),
        (typeof(double), Native.TOW_FLOAT64, 8),
        (typeof(ComplexF), Native.TOW_COMPLEX64, 8),
        (typeof(Complex), Native.TOW_COMPLEX128, 16),
        (typeof(int), Native.TOW_INT32, 4),
        (typeof(long), Native.TOW_INT64, 8),
    ];

    public static int CodeOf(Type type)
    {
        foreach (var each in known)
        {
            if (each.Type == type) return each.Code;
        }
        throw new ArrayTypeMismatchException(
            $"Towline takes elements of float, double, ComplexF, Complex, int and long, not {type}.");
    }

    public static Type TypeOf(int code) => known[code - 1].Type;

    public static int SizeOf(int code) => known[code - 1].Size;
}

// From double-precision operands to residues, and from the residues of a product back.
#include "kernels/lines.cuh"
#include "kernels/modulus.cuh"
#include "kernels/product_terms.cuh"
#include "kernels/residues.hpp"

namespace towline::kernels {
namespace {

constexpr int threads = 256;

constexpr __int128 product_of_moduli() {
  __int128 product = 1;
  for (const int each : moduli) product *= each;
  return product;
}

// The least x for which x factor is `target`.
constexpr int divide(int target, int factor, int modulus) {
  int x = 0;
  while ((x * factor - target) % modulus != 0) ++x;
  return x;
}

constexpr int root_of_minus_one(int modulus) {
  int root = 1;
  while ((root * root + 1) % modulus != 0) ++root;
  return root;
}

// By Cauchy and Schwarz, lines of this norm have a product of under half of all the moduli's.
constexpr double most_norm = 0x1.4p58;
static_assert(2.02 * most_norm * most_norm < static_cast<double>(product_of_moduli()));

template <class T, class Share>
__global__ __launch_bounds__(Share::threads) void line_scales(Strided<T> lines, LineScale* scales) {
  await_earlier_kernels();
  const int64_t line = Share::line();
  double2 size{};  // the sum of the squares, and the largest part
#pragma unroll 8
  for (int k = Share::slice(); k < lines.columns && line < lines.rows; k += Share::slices) {
    const T value = lines(line, k);
    size.x = fma(real_part(value), real_part(value), size.x);
    if (!RealNumber<T>) size.x = fma(imaginary_part(value), imaginary_part(value), size.x);
    size.y = fmax(size.y, largest_part(value));
  }
  size = Share::reduce(size, [](double2 one, double2 other) {
    return double2{one.x + other.x, fmax(one.y, other.y)};
  });
  if (Share::slice() != 0 || line >= lines.rows) return;
  const double norm = sqrt(size.x);
  // Within these limits, no square and no product of two units leaves the range.
  if (norm >= 0x1p-400 && norm <= 0x1p400) {
    const double scale = __hiloint2double(__double2hiint(most_norm / norm) & 0x7FF00000, 0);
    scales[line] = {scale, 1 / scale,
                    coarse_unit * sqrt(static_cast<double>(lines.columns)) / norm};
  } else {
    scales[line] = {0, 0, norm == 0 && size.y == 0 ? -1.0 : 0.0};
  }
}

// A thread makes 16 bytes of one line. They stand for every fourth entry, in both operands alike,
// so that the reads suit either order of the matrix.
struct Run {
  static constexpr int length = 16;
  static Grid grid(const BytePlanes& planes) {
    return {{blocks_for(planes.lines, 32), blocks_for(planes.length, 128)}, threads};
  }

  template <class T>
  __device__ void read(const Strided<T>& lines, T (&values)[length]) const {
#pragma unroll
    for (int i = 0; i < length; ++i) {
      const int k = start + 4 * i + threadIdx.x % 4;
      values[i] = line < lines.rows && k < lines.columns ? lines(line, k) : T{};
    }
  }
  __device__ void write(const BytePlanes& plane, const uint32_t (&bytes)[length]) const {
    const auto word = [&](int i) {
      return packed(bytes[i], bytes[i + 1], bytes[i + 2], bytes[i + 3]);
    };
    reinterpret_cast<uint4*>(plane.data + line * plane.length + start)[threadIdx.x % 4] = {
        word(0), word(4), word(8), word(12)};
  }

  int64_t line;
  int start;
};
__device__ Run own_run() {
  return {int64_t{blockIdx.x} * 32 + threadIdx.x % 128 / 4,
          static_cast<int>(blockIdx.y * 128 + threadIdx.x / 128 * 64)};
}

template <class T>
__global__ __launch_bounds__(threads) void magnitudes(Strided<T> lines, const LineScale* scales,
                                                      BytePlanes plane) {
  await_earlier_kernels();
  const Run run = own_run();
  const double coarse = run.line < lines.rows ? scales[run.line].coarse : -1;
  T values[Run::length];
  run.read(lines, values);
  uint32_t bytes[Run::length];
#pragma unroll
  for (int i = 0; i < Run::length; ++i) {
    const auto re = static_cast<float>(real_part(values[i]) * coarse);
    const auto im = RealNumber<T> ? 0 : static_cast<float>(imaginary_part(values[i]) * coarse);
    const float squared = fma(re, re, im * im);
    // A line of zeros has an exact product with any other.
    bytes[i] = coarse < 0     ? 127
               : squared >= 1 ? min(__float2int_rz(squared * rsqrtf(squared)), 127)
                              : 0;
  }
  run.write(plane, bytes);
}

// A multiple of a 64-bit integer, modulo one modulus but not yet reduced, from its bytes.
struct ByteWeights {
  uint32_t low = 0;
  uint32_t high = 0;
  uint32_t offset = 0;

  static constexpr ByteWeights of(int multiple, int modulus) {
    ByteWeights weights;
    for (int byte = 0; byte < 8; ++byte, multiple = multiple * 256 % modulus) {
      (byte < 4 ? weights.low : weights.high) |= static_cast<uint32_t>(multiple) << byte % 4 * 8;
      weights.offset = modulus - multiple * 128 % modulus;
    }
    return weights;
  }
  // For the integer plus 2^63.
  __device__ int apply(uint2 biased) const {
    return static_cast<int>(__dp4a(biased.x, low, __dp4a(biased.y, high, offset)));
  }
};

struct Forward {
  constexpr Forward() {
    for (int i = 0; i < count_moduli; ++i) {
      re[i] = ByteWeights::of(1, moduli[i]);
      im[i] = ByteWeights::of(root_of_minus_one(moduli[i]), moduli[i]);
    }
  }
  Moduli each;
  ByteWeights re[count_moduli];
  ByteWeights im[count_moduli];
};

template <class T>
__global__ __launch_bounds__(threads, 2) void residues(Strided<T> lines, bool conjugated,
                                                       const LineScale* scales, BytePlanes planes,
                                                       const __grid_constant__ Forward table) {
  await_earlier_kernels();
  const Run run = own_run();
  const double scale = run.line < lines.rows ? scales[run.line].scale : 0;
  const auto integer = [&](double part) {
    const auto bits = static_cast<uint64_t>(__double2ll_rn(part * scale));
    return uint2{static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32) ^ 0x80000000U};
  };
  T values[Run::length];
  run.read(lines, values);
  uint2 re[Run::length];
  uint2 im[Run::length];
#pragma unroll
  for (int i = 0; i < Run::length; ++i) {
    re[i] = integer(real_part(values[i]));
    im[i] = integer(imaginary_part(conjugate_if(conjugated, values[i])));
  }
#pragma unroll 1
  for (int m = 0; m < count_moduli; ++m) {
    const Modulus modulus = table.each.all[m];
    uint32_t plus[Run::length];
    uint32_t minus[Run::length];
#pragma unroll
    for (int i = 0; i < Run::length; ++i) {
      const int first = table.re[m].apply(re[i]);
      const int second = RealNumber<T> ? 0 : table.im[m].apply(im[i]);
      plus[i] = modulus.residue(first + second);
      minus[i] = modulus.residue(first - second);
    }
    run.write(planes.plane(RealNumber<T> ? m : 2 * m), plus);
    if (!RealNumber<T>) run.write(planes.plane(2 * m + 1), minus);
  }
}

__global__ __launch_bounds__(threads) void reduce(const int4* sums, Modulus modulus,
                                                  Reduction reduction) {
  await_earlier_kernels();
  const int64_t index = int64_t{blockIdx.x} * threads + threadIdx.x;
  const int4 four = sums[index];
  if (reduction.too_small == nullptr) {
    reinterpret_cast<uint32_t*>(reduction.residues.data)[index] =
        packed(modulus.residue(four.x), modulus.residue(four.y), modulus.residue(four.z),
               modulus.residue(four.w));
  } else if (min(min(four.x, four.y), min(four.z, four.w)) < reduction.threshold) {
    *reduction.too_small = 1;
  }
}

// A large integer in signed parts of so many bits, whose sums of small multiples are exact.
template <class Limb, int Count, int Bits>
struct Limbs {
  static constexpr int top_shift = (Count - 1) * Bits;
  Limb of[Count]{};

  static constexpr Limbs from(__int128 number) {
    Limbs limbs;
    for (Limb& limb : limbs.of) {
      const __int128 rest = number + (int64_t{1} << (Bits - 1)) >> Bits;
      limb = static_cast<Limb>(static_cast<int64_t>(number - rest * (int64_t{1} << Bits)));
      number = rest;
    }
    return limbs;
  }
};

// Each of these two sums multiples of weights. `value` is then the integer nearest to zero that has
// the sum's residues, and is exact if it fits a double.
struct DoubleSum {
  using Weight = Limbs<double, 3, 40>;
  using Fraction = double;

  __device__ void add(double multiple, const Weight& weight) {
    for (int i = 0; i < 3; ++i) of[i] = fma(multiple, weight.of[i], of[i]);
  }
  __device__ double value(const Weight& whole, double inverse_of_top) {
    add(-rint(of[2] * inverse_of_top), whole);
    const double carry = rint(of[0] * 0x1p-40);
    return fma(fma(of[2], 0x1p40, of[1] + carry), 0x1p40, fma(carry, -0x1p40, of[0]));
  }

  double of[3]{};
};

struct IntegerSum {
  using Weight = Limbs<int32_t, 4, 30>;
  using Fraction = float;

  __device__ void add(int32_t multiple, const Weight& weight) {
    for (int i = 0; i < 4; ++i) of[i] += int64_t{multiple} * weight.of[i];
  }
  __device__ double value(const Weight& whole, float inverse_of_top) {
    const auto top = static_cast<float>(static_cast<int32_t>(of[3] >> 10));
    add(-__float2int_rn(top * 0x1p10F * inverse_of_top), whole);
    __int128 number = 0;
    for (int i = 3; i >= 0; --i) number = number * (1 << 30) + of[i];
    const auto size = static_cast<unsigned __int128>(number < 0 ? -number : number);
    const int shift = 64 - __clzll(static_cast<int64_t>(size >> 64));
    // The lowest bit says whether any was dropped, which is all that rounding asks of them.
    const bool dropped = static_cast<uint64_t>(size) % (uint64_t{1} << shift) != 0;
    const double leading = __ull2double_rn(static_cast<uint64_t>(size >> shift) | dropped);
    return __hiloint2double(__double2hiint(leading) + (shift << 20) | (number < 0 ? INT32_MIN : 0),
                            __double2loint(leading));
  }

  int64_t of[4]{};
};

// What each residue, or the sum and the difference of each pair, adds to the product.
template <class Sum>
struct Backward {
  using Weight = typename Sum::Weight;

  constexpr explicit Backward(bool paired) {
    for (int i = 0; i < count_moduli; ++i) {
      const int modulus = moduli[i];
      const __int128 others = product_of_moduli() / modulus;
      const auto weight = [&](int factor) {
        const int x = divide(1, factor * static_cast<int>(others % modulus), modulus);
        return Weight::from(others * (2 * x > modulus ? x - modulus : x));
      };
      re[i] = weight(paired ? 2 : 1);
      im[i] = weight(2 * root_of_minus_one(modulus));
    }
  }

  Weight re[count_moduli];
  Weight im[count_moduli];
  Weight whole = Weight::from(product_of_moduli());
  typename Sum::Fraction inverse_of_top =
      static_cast<typename Sum::Fraction>(static_cast<double>(__int128{1} << Weight::top_shift) /
                                          static_cast<double>(product_of_moduli()));
};

// A thread takes two neighbouring rows.
template <class T, class Sum>
__global__ __launch_bounds__(threads) void combine(BytePlanes residues, const LineScale* rows,
                                                   const LineScale* columns, ProductTerms<T> terms,
                                                   Columns<T> c,
                                                   const __grid_constant__ Backward<Sum> table) {
  constexpr int count = RealNumber<T> ? count_moduli : 2 * count_moduli;
  await_earlier_kernels();
  const int top = 2 * (blockIdx.x * threads + threadIdx.x);
  const int column = blockIdx.y;
  if (top >= c.rows) return;
  char2 pairs[count];
#pragma unroll
  for (int p = 0; p < count; ++p) {
    pairs[p] =
        *reinterpret_cast<const char2*>(residues.plane(p).data + column * residues.length + top);
  }
  T old[2]{};
  for (int i = 0; i < 2; ++i) {
    if (top + i < c.rows && terms.reads) old[i] = c(top + i, column);
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if (top + i >= c.rows) break;
    const auto residue = [&](int p) { return static_cast<int>(i == 0 ? pairs[p].x : pairs[p].y); };
    Sum re;
    Sum im;
#pragma unroll
    for (int m = 0; m < count_moduli; ++m) {
      if constexpr (RealNumber<T>) {
        re.add(residue(m), table.re[m]);
      } else {
        re.add(residue(2 * m) + residue(2 * m + 1), table.re[m]);
        im.add(residue(2 * m) - residue(2 * m + 1), table.im[m]);
      }
    }
    T product{re.value(table.whole, table.inverse_of_top)};
    if constexpr (!RealNumber<T>) product.im = im.value(table.whole, table.inverse_of_top);
    product = product * (rows[top + i].unit * columns[column].unit);
    c(top + i, column) = terms.combined(product, old[i]);
  }
}

}  // namespace

void scale_lines(const Stream& stream, Matrix lines, LineScale* scales) {
  dispatch_double<Complex>(lines.type, [&]<class T>(T) {
    const auto start = [&]<class Share>(Share) {
      launch(stream, line_scales<T, Share>, Share::grid(lines.rows), Strided<T>(lines), scales);
    };
    lines.runs_down_columns() ? start(Sharing<8, 64, false>{}) : start(WarpForEachLine{});
  });
}

void write_magnitudes(const Stream& stream, Matrix lines, const LineScale* scales,
                      BytePlanes plane) {
  dispatch_double<Complex>(lines.type, [&]<class T>(T) {
    launch(stream, magnitudes<T>, Run::grid(plane), Strided<T>(lines), scales, plane);
  });
}

void write_residues(const Stream& stream, Matrix lines, bool conjugated, const LineScale* scales,
                    BytePlanes planes) {
  static constexpr Forward table;
  dispatch_double<Complex>(lines.type, [&]<class T>(T) {
    launch(stream, residues<T>, Run::grid(planes), Strided<T>(lines), conjugated, scales, planes,
           table);
  });
}

void reduce_sums(const Stream& stream, const int32_t* sums, int plane, const Reduction& reduction) {
  Reduction one = reduction;
  one.residues = reduction.residues.plane(plane);
  launch(stream, reduce, {blocks_for(one.residues.bytes(), 4 * threads), threads},
         reinterpret_cast<const int4*>(sums),
         Modulus::of(moduli[plane / reduction.planes_for_modulus]), one);
}

void reconstruct(const Stream& stream, BytePlanes residues, const LineScale* rows,
                 const LineScale* columns, std::complex<double> alpha, std::complex<double> beta,
                 Matrix c, bool in_integers) {
  dispatch_double<Complex>(c.type, [&]<class T>(T) {
    const auto start = [&]<class Sum>(Sum) {
      static constexpr Backward<Sum> table(!RealNumber<T>);
      launch(stream, combine<T, Sum>,
             {{blocks_for(c.rows, 2 * threads), blocks_for(c.columns, 1)}, threads}, residues, rows,
             columns, ProductTerms<T>(alpha, beta), Columns<T>(c), table);
    };
    in_integers ? start(IntegerSum{}) : start(DoubleSum{});
  });
}

}  // namespace towline::kernels

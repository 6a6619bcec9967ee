// A block's tile of a complex128 product, and each warp's sums in it.
#pragma once

#include "kernels/hopper/double_tensor.cuh"
#include "kernels/hopper/tensor_copy.cuh"

namespace towline::kernels::complex_tile {

using Entry = Complex<double>;

// A warp's part is Down x Across instructions of 16 x 8 entries, in steps that are 4 deep.
template <int RealProducts, int WarpsDown, int Down, int Across>
struct Tile {
  static constexpr bool in_three = RealProducts == 3;
  static constexpr int down = Down;
  static constexpr int across = Across;
  static constexpr int warps_down = WarpsDown;
  static constexpr int warps = 2 * WarpsDown;
  static constexpr int rows = WarpsDown * Down * 16;
  static constexpr int columns = 2 * Across * 8;
  static constexpr int depth = 16;
  // So many blocks share a multiprocessor, and each unrolls as many steps as it has registers for.
  static constexpr int resident = (Down == 1 ? 16 : 8) / warps;
  static constexpr int unrolled = Down == 1 ? 4 : in_three ? 1 : 2;
  static constexpr int stages = resident == 1 ? 4 : 3;
  // A box of a has two rows to spare, and b's are swizzled, so that lanes read different banks.
  static constexpr int a_box_rows = std::min(rows, 64);
  static constexpr int a_pitch = a_box_rows + 2;
  static constexpr int b_box_rows = 8;

  struct Shared {
    union {
      struct {
        Entry b[stages][depth / b_box_rows][columns][b_box_rows];
        Entry a[stages][rows / a_box_rows][depth][a_pitch];
      };
      Entry c[columns][rows + 2];
    };
    Barrier filled[stages];
    Barrier read[stages];
  };
};

// One warp's sums.
template <class T>
class Part {
 public:
  __device__ explicit Part(int warp)
      : row_(warp % T::warps_down * T::down * 16 + threadIdx.x % 32 / 4),
        left_(warp / T::warps_down * T::across * 8) {}

  __device__ void add(const typename T::Shared& shared, int stage) {
    const int g = threadIdx.x % 32 / 4;
    const int t = threadIdx.x % 4;
    // Neighbouring groups of lanes take columns four apart, whose swizzles do not collide.
    const int column = g / 2 + g % 2 * 4;
    const Entry* const a = &shared.a[stage][row_ / T::a_box_rows][t][row_ % T::a_box_rows];
#pragma unroll T::unrolled
    for (int k = 0; k < T::depth; k += 4) {
      step(a + k * T::a_pitch, &shared.b[stage][k / 8][left_ + column][(t ^ column) ^ (k & 4)]);
    }
  }

  __device__ void store_negated(typename T::Shared& shared) const {
#pragma unroll
    for (int i = 0; i < T::down; ++i) {
#pragma unroll
      for (int j = 0; j < T::across; ++j) {
#pragma unroll
        for (int q = 0; q < 4; ++q) {
          const auto& sums = sums_[i][j];
          Entry& entry =
              shared.c[left_ + j * 8 + threadIdx.x % 4 + q % 2 * 4][row_ + i * 16 + q / 2 * 8];
          if constexpr (T::in_three) {
            entry = {sums[1][q] - sums[0][q], sums[0][q] - sums[2][q] + sums[1][q]};
          } else {
            entry = {negated(sums[0][q]), negated(sums[1][q])};
          }
        }
      }
    }
  }

 private:
  __device__ void step(const Entry* a, const Entry* b) {
    double re[T::down][2];
    double im[T::down][2];
    double both[T::down][2];
#pragma unroll
    for (int i = 0; i < 2 * T::down; ++i) {
      // Read apart, the parts land in the registers that the instruction wants.
      const volatile Entry& entry = a[i * 8];
      re[i / 2][i % 2] = entry.re;
      im[i / 2][i % 2] = entry.im;
      both[i / 2][i % 2] = re[i / 2][i % 2] + im[i / 2][i % 2];
    }
#pragma unroll
    for (int j = 0; j < T::across; ++j) {
      const Entry right = b[j * 8 * T::b_box_rows];
#pragma unroll
      for (int i = 0; i < T::down; ++i) {
        add_product(sums_[i][j][0], re[i], right.re);
        add_product(sums_[i][j][1], im[i], T::in_three ? right.im : right.re);
      }
#pragma unroll
      for (int i = 0; i < T::down; ++i) {
        if constexpr (T::in_three) {
          add_product(sums_[i][j][2], both[i], right.re + right.im);
        } else {
          add_product(sums_[i][j][0], im[i], negated(right.im));
          add_product(sums_[i][j][1], re[i], right.im);
        }
      }
    }
  }

  int row_;
  int left_;
  double sums_[T::down][T::across][T::in_three ? 3 : 2][4] = {};
};

}  // namespace towline::kernels::complex_tile

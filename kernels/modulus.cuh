// Arithmetic modulo each of the moduli.
#pragma once

#include "kernels/launch.cuh"
#include "kernels/modulus.hpp"

namespace towline::kernels {

constexpr int count_moduli = moduli.size();

struct Modulus {
  int value;
  int inverse;  // times 2^32

  static constexpr Modulus of(int value) {
    return {value, static_cast<int>(((int64_t{1} << 32) + value / 2) / value)};
  }
  // For up to 2^27 in size. Only the low byte counts; it is at most value / 2 + 4 in size.
  __device__ uint32_t residue(int number) const {
    return number - static_cast<int>(int64_t{number} * inverse + (int64_t{1} << 31) >> 32) * value;
  }
};

struct Moduli {
  constexpr Moduli() {
    for (int i = 0; i < count_moduli; ++i) all[i] = Modulus::of(moduli[i]);
  }
  Modulus all[count_moduli]{};
};

// Their low bytes.
__device__ inline uint32_t packed(uint32_t first, uint32_t second, uint32_t third,
                                  uint32_t fourth) {
  return __byte_perm(__byte_perm(first, second, 0x40), __byte_perm(third, fourth, 0x40), 0x5410);
}

}  // namespace towline::kernels

#pragma once

namespace towline {

// What a copy of a lower triangle leaves above the diagonal.
enum class Above {
  kept,    // what was there
  copied,  // the source's own upper half
  zero,
  mirrored,  // the transpose
  adjoint,   // its conjugate, and the diagonal loses its imaginary parts
};

}  // namespace towline

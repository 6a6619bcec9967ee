// Rough factors of a symmetric or Hermitian matrix, for half of LU's work.
#pragma once

#include "core/linalg/lu.hpp"

namespace towline {

// P a P^T = L U, where U is D L^T or D L^H. It reads the lower half of a single-precision matrix
// whose entries are below 1. Each pivot is the largest diagonal entry that is left in its leaf, so
// little bounds the growth, and a's diagonal may change where a leaf ends. Only refinement can show
// that these factors serve.
Lu factor_symmetric_in_place(Job& job, const StoredMatrix& a, Symmetry symmetry);

}  // namespace towline

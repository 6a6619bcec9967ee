// Stacks of products so small that threads would spend their time queueing for OpenBLAS's lock.
#pragma once

#include "core/backend/algebra.hpp"

namespace towline::blas {

bool is_tiny(const Product& product);
void multiply_tiny(const Product& product);

}  // namespace towline::blas

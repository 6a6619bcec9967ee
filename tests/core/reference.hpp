// Plain loops in double precision, by which the queues' results are judged. Each error is in units
// of the type's epsilon times a bound on the terms, and is NaN if the result holds one.
#pragma once

#include <vector>

#include "core/backend/queue.hpp"
#include "tests/support/arrays.hpp"

namespace test {

// Entries in (-scale, scale).
Array random_array(tow_dtype dtype, int64_t rows, int64_t columns, uint64_t seed,
                   Layout layout = Layout::padded_columns, double scale = 1);
Array copy_of(const Array& array, Layout layout = Layout::padded_columns);
// Replaces each entry with 1 or -1, so that candidates for a pivot tie.
void keep_signs(const Array& array);
// Well-conditioned triangles, both in one matrix.
Array random_factors(tow_dtype dtype, int64_t order);

void interchange_rows(const Array& a, const std::vector<int32_t>& pivots, int64_t first);

// Of P a = L U, applied to a random vector.
double factor_error(const Array& a, const Array& lu, const std::vector<int32_t>& pivots,
                    int64_t first);
double largest_multiplier(const Array& lu);

// Of op(triangle) x = b.
double triangle_error(const Array& lu, towline::Half triangle, towline::Transpose transpose,
                      const Array& x, const Array& b);

// Of y = op(a) x. `bound` receives |op(a)| |x|, with |re| + |im| as the size of a number.
double product_error(const Array& a, towline::Transpose transpose, const Array& x, const Array& y,
                     const Array& bound);

// Of after = alpha a b + beta before, entry by entry.
double entrywise_error(Number alpha, const Array& a, const Array& b, Number beta,
                       const Array& before, const Array& after);

// Of after = before - a b, for entries of a below 1, and of the others below `scale`.
// This one is large enough to need the CPU's BLAS.
double update_error(const Array& a, const Array& b, const Array& before, const Array& after,
                    double scale);

}  // namespace test

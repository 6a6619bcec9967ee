// The operations that rest on orthogonal transformations. towline.h says what each does.
//
// Each has a `crossover`: of the orders 128, 256 and 512, the first at which an H100 was twice as
// fast as its host in double precision.
#pragma once

#include "core/ops/operation.hpp"

namespace towline::ops {

void qr(Call& call, const Array& a, const Optional& q, const Array& r);
void qr_reflectors(Call& call, const Array& a, const Array& reflectors, const Array& tau);

struct LeastSquares {
  Array x;
  Optional residuals;
  Optional rank;
  Optional s;
};
void lstsq(Call& call, const Array& a, const Array& b, const Optional& cutoff,
           const LeastSquares& results);

void eigh(Call& call, const Array& a, const Optional& b, const Array& values,
          const Optional& vectors);
void eig(Call& call, const Array& a, const Array& values, const Optional& vectors);

void svd(Call& call, const Array& a, const Optional& u, const Array& s, const Optional& vh);
void pinv(Call& call, const Array& a, const Optional& cutoff, const Array& inverse);
void cond(Call& call, const Array& a, tow_norm norm, const Array& result);

}  // namespace towline::ops

// Factors in LAPACK's layout, inverses and determinants.
#include "capi/src/boundary.hpp"
#include "core/ops/cholesky.hpp"
#include "core/ops/det.hpp"
#include "core/ops/factorization.hpp"
#include "core/ops/inv.hpp"
#include "core/ops/lu_factor.hpp"
#include "core/ops/solve_triangular.hpp"

using namespace towline;
using namespace towline::capi;

tow_status tow_factorization_inv(tow_factorization factorization, const tow_array* inverse,
                                 const tow_options* options) {
  return guarded_call("factorization_inv", Reported::yes, options, [&](Call& call) {
    ops::invert_factors(call, number_of(factorization), read_array(inverse, "inverse"));
  });
}

tow_status tow_factorization_export(tow_factorization factorization, const tow_array* factors,
                                    const tow_array* pivots, const tow_options* options) {
  return guarded_call("factorization_export", Reported::yes, options, [&](Call& call) {
    const Array matrix = read_array(factors, "factors");
    ops::export_factors(call, number_of(factorization), matrix, read_optional(pivots, "pivots"));
  });
}

tow_status tow_factorization_import(tow_context context, const tow_array* factors,
                                    const tow_array* pivots, tow_factorization* factorization,
                                    const tow_options* options) {
  if (factorization != nullptr) *factorization = nullptr;
  return guarded_call("factorization_import", Reported::yes, options, [&](Call& call) {
    tow_factorization& result = required(factorization, "factorization");
    call.context = find_context(number_of(context));
    const Array matrix = read_array(factors, "factors");
    result = handle_of<tow_factorization>(
        ops::import_factors(call, matrix, read_optional(pivots, "pivots")));
  });
}

tow_status tow_solve_triangular(tow_context context, tow_transpose transpose, const tow_array* a,
                                const tow_array* b, const tow_array* x,
                                const tow_options* options) {
  return guarded_call("solve_triangular", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    require_range(transpose, TOW_NO_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE, "transpose");
    const std::array arrays{read_array(a, "a"), read_array(b, "b"), read_array(x, "x")};
    ops::solve_triangular(call, static_cast<Transpose>(transpose), arrays[0], arrays[1], arrays[2]);
  });
}

tow_status tow_inv(tow_context context, const tow_array* a, const tow_array* inverse,
                   const tow_options* options) {
  return guarded_call("inv", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::array arrays{read_array(a, "a"), read_array(inverse, "inverse")};
    ops::inv(call, arrays[0], arrays[1]);
  });
}

tow_status tow_det(tow_context context, const tow_array* a, const tow_array* det,
                   const tow_options* options) {
  return guarded_call("det", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::array arrays{read_array(a, "a"), read_array(det, "det")};
    ops::det(call, arrays[0], arrays[1]);
  });
}

tow_status tow_slogdet(tow_context context, const tow_array* a, const tow_array* sign,
                       const tow_array* logabsdet, const tow_options* options) {
  return guarded_call("slogdet", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::array arrays{read_array(a, "a"), read_array(sign, "sign"),
                            read_array(logabsdet, "logabsdet")};
    ops::slogdet(call, arrays[0], arrays[1], arrays[2]);
  });
}

tow_status tow_lu_factor(tow_context context, const tow_array* a, const tow_array* lu,
                         const tow_array* pivots, const tow_options* options) {
  return guarded_call("lu_factor", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::array arrays{read_array(a, "a"), read_array(lu, "lu"), read_array(pivots, "pivots")};
    ops::lu_factor(call, arrays[0], arrays[1], arrays[2]);
  });
}

tow_status tow_cholesky(tow_context context, const tow_array* a, const tow_array* factor,
                        const tow_options* options) {
  return guarded_call("cholesky", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::array arrays{read_array(a, "a"), read_array(factor, "factor")};
    ops::cholesky(call, arrays[0], arrays[1]);
  });
}

// Solving and factoring.
#include "capi/src/boundary.hpp"
#include "core/ops/factorization.hpp"
#include "core/ops/solve.hpp"

using namespace towline;
using namespace towline::capi;

tow_status tow_solve(tow_context context, const tow_array* a, const tow_array* b,
                     const tow_array* x, const tow_options* options) {
  return guarded_call("solve", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::array arrays{read_array(a, "a"), read_array(b, "b"), read_array(x, "x")};
    ops::solve(call, arrays[0], arrays[1], arrays[2]);
  });
}

tow_status tow_factor(tow_context context, const tow_array* a, tow_factorization* factorization,
                      const tow_options* options) {
  if (factorization != nullptr) *factorization = nullptr;
  return guarded_call("factor", Reported::yes, options, [&](Call& call) {
    tow_factorization& result = required(factorization, "factorization");
    call.context = find_context(number_of(context));
    result = handle_of<tow_factorization>(ops::factor(call, read_array(a, "a")));
  });
}

tow_status tow_factorization_solve(tow_factorization factorization, tow_transpose transpose,
                                   const tow_array* b, const tow_array* x,
                                   const tow_options* options) {
  return guarded_call("factorization_solve", Reported::yes, options, [&](Call& call) {
    require_range(transpose, TOW_NO_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE, "transpose");
    const std::array arrays{read_array(b, "b"), read_array(x, "x")};
    ops::solve_with(call, number_of(factorization), static_cast<Transpose>(transpose), arrays[0],
                    arrays[1]);
  });
}

tow_status tow_factorization_rcond(tow_factorization factorization, const tow_array* rcond,
                                   const tow_options* options) {
  return guarded_call("factorization_rcond", Reported::yes, options, [&](Call& call) {
    ops::rcond(call, number_of(factorization), read_array(rcond, "rcond"));
  });
}

tow_status tow_factorization_slogdet(tow_factorization factorization, const tow_array* sign,
                                     const tow_array* logabsdet, const tow_options* options) {
  return guarded_call("factorization_slogdet", Reported::yes, options, [&](Call& call) {
    const std::array arrays{read_array(sign, "sign"), read_array(logabsdet, "logabsdet")};
    ops::slogdet(call, number_of(factorization), arrays[0], arrays[1]);
  });
}

tow_status tow_factorization_release(tow_factorization factorization) {
  return guarded("factorization_release", [&] {
    if (factorization != nullptr) ops::release_factorization(number_of(factorization));
  });
}

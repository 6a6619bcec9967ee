// Products.
#include "capi/src/boundary.hpp"
#include "core/ops/matmul.hpp"

using namespace towline;
using namespace towline::capi;

tow_status tow_matmul(tow_context context, tow_transpose transpose_a, tow_transpose transpose_b,
                      const tow_array* alpha, const tow_array* a, const tow_array* b,
                      const tow_array* beta, const tow_array* c, const tow_options* options) {
  return guarded_call("matmul", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    require_range(transpose_a, TOW_NO_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE, "transpose_a");
    require_range(transpose_b, TOW_NO_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE, "transpose_b");
    if (call.assume_a != TOW_ASSUME_GENERAL) {
      fail(TOW_ERROR_UNSUPPORTED,
           "it reads all of a, so options.assume_a must be TOW_ASSUME_GENERAL");
    }
    const std::array arrays{read_array(a, "a"), read_array(b, "b"), read_array(c, "c")};
    const std::array numbers{read_optional(alpha, "alpha"), read_optional(beta, "beta")};
    ops::matmul(call, numbers[0], {arrays[0], static_cast<Transpose>(transpose_a)},
                {arrays[1], static_cast<Transpose>(transpose_b)}, numbers[1], arrays[2]);
  });
}

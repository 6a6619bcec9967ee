// Stacks of small matrices.
#pragma once

#include "core/base/small_task.hpp"
#include "kernels/kernels.hpp"

namespace towline::kernels {

// A member takes `bytes` of a block's shared memory, of which there are `most_bytes`.
void work_on_small(const Stream& stream, const SmallTask& task, int bytes, int most_bytes);

// What that does for the LU of a small square matrix. A lone thread is quicker for the tiniest
// determinants, and single precision needs the second look that only a substitution takes.
constexpr int widest_in_registers = 32;
inline bool suits_registers(const SmallTask& task) {
  const int n = task.rows();
  if (n != task.columns() || n > widest_in_registers) return false;
  if (task.work == SmallWork::judged_lu) return is_double(task.in[0].first.type);
  return task.work == SmallWork::lu && (n > 4 || SmallTask::has(task.out[0]));
}
void factor_in_registers(const Stream& stream, const SmallTask& task);

// c = alpha op(a) op(b) + beta c, for views of any strides.
struct SmallProduct {
  Stack a;
  Stack b;
  Stack c;
  bool conjugate_a;
  bool conjugate_b;
  std::complex<double> alpha;
  std::complex<double> beta;
};
void multiply_small(const Stream& stream, const SmallProduct& product);

}  // namespace towline::kernels

// Stacks of small matrices.
#pragma once

#include "core/base/small_task.hpp"
#include "kernels/kernels.hpp"

namespace towline::kernels {

// A member takes `bytes` of a block's shared memory, of which there are `most_bytes`.
void work_on_small(const Stream& stream, const SmallTask& task, int bytes, int most_bytes);

// What that does for the LU of a small square matrix. Single precision needs the second look that
// only a substitution takes.
constexpr int widest_in_registers = 32;
constexpr int widest_in_one_thread = 4;
inline bool suits_registers(const SmallTask& task) {
  const int n = task.rows();
  if (n != task.columns() || n > widest_in_registers) return false;
  if (task.work == SmallWork::judged_lu) return is_double(task.in[0].first.type);
  return task.work == SmallWork::lu;
}
void factor_in_registers(const Stream& stream, const SmallTask& task);
void factor_in_one_thread(const Stream& stream, const SmallTask& task);

// In its place for a substitution with many columns, but for the verdict on the factors.
constexpr int widest_for_many_sides = 256;
inline bool has_many_sides(const SmallTask& task) {
  return task.work == SmallWork::substitution && task.in[1].first.columns > SmallTask::most_sides &&
         task.rows() > 8 && task.rows() <= widest_for_many_sides;
}
void substitute_many_sides(const Stream& stream, const SmallTask& task);

// And for eigenvalues that have far room.
void eigen_in_stages(const Stream& stream, const SmallTask& task, int bytes, int most_bytes);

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

// The frame of an operation that is written for one matrix. It checks the arguments, picks the
// device, and runs the work for each matrix of a stack.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/base/function_ref.hpp"
#include "core/ops/batch.hpp"
#include "core/runtime/transfer.hpp"

namespace towline::ops {

// An array that the caller may leave out.
using Optional = std::optional<Array>;

// The sizes of the matrices in an array, which must be floating point and have two axes or more.
struct Sizes {
  static Sizes of(const Array& a);
  static Sizes of_square(const Array& a);

  int64_t least() const { return std::min(rows, columns); }
  int64_t most() const { return std::max(rows, columns); }
  // Whether there is as much work as in a square matrix of this order.
  bool reach(int64_t order) const;

  int64_t rows;
  int64_t columns;
};

struct Operand {
  const Array* given;
  Array used;  // the same, or a copy that stands in for it
  int core;
  bool written;
};

// One place in the stack.
class Item {
 public:
  Item(const std::vector<Operand>& operands, const BatchShape& shape, int64_t index)
      : operands_(operands), shape_(shape), index_(index) {}

  // The matrix, vector or number here, of an array that the operation was told of.
  Array operator[](const Array& whole) const;
  Optional operator[](const Optional& whole) const;

 private:
  const std::vector<Operand>& operands_;
  const BatchShape& shape_;
  int64_t index_;
};

// It refers to the arrays, which must outlive it.
class Operation {
 public:
  Operation(Call& call, const char* method) : call_(call), method_(method) {}

  // The last `core` axes are one matrix's, and those before them broadcast. Inputs come first.
  void reads(const Array& input, int core = 2);
  // The same for one that must have the first input's type.
  void reads_alike(const Array& input, int core = 2);
  // Fails unless the output has this type and, after the stack's axes, this shape.
  void writes(const Array& output, Type type, std::initializer_list<int64_t> core);
  void writes(const Optional& output, Type type, std::initializer_list<int64_t> core);

  // For an operation that reads all of a, whatever the caller knows of it.
  void refuses_assumptions() const;

  const BatchShape& shape() const { return shape_; }

  // `large` says whether one matrix gains from a GPU. An output of `work` may be the very matrix
  // of an input, and for a lone matrix overlap it in any way: read before writing. In a stack, a
  // matrix whose data make `work` fail gets NaN, and the others go on.
  void run(bool large, FunctionRef<void(Job&, const Item&)> work);

 private:
  void run_stack(Job& job, FunctionRef<void(Job&, const Item&)> work, bool on_the_host);

  Call& call_;
  const char* method_;
  BatchShape shape_;
  std::vector<Operand> operands_;
};

// A column-major copy in the job's memory. A vector is one column.
Matrix load(Job& job, const Array& input);
Matrix load(Job& job, Placed input);
// From the job's memory, with any strides.
void store(Job& job, Matrix result, const Array& output);
// Numbers from the host, converted to the output's type, in row-major order.
void store(Job& job, std::span<const std::complex<double>> values, const Array& output);

// For a matrix in the job's memory.
std::vector<ColumnSize> measure(Job& job, Matrix a);

}  // namespace towline::ops

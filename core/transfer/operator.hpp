// A matrix that is given by its entries: a formula, or a function of the caller's.
#pragma once

#include "core/transfer/formula_matrix.hpp"
#include "core/transfer/source.hpp"

namespace towline {

struct FillFunction {
  tow_fill fill = nullptr;
  void* data = nullptr;
  int index_base = 0;
  std::optional<Mirror> mirror{};
};

// It never changes once it is made, and belongs to no device.
struct Operator {
  static constexpr const char* kind = "operator";
  static constexpr uint8_t tag = 0xA1;

  // Indices ascend from 0. The block is in the job's memory, with any strides, and of a type that
  // can hold the entries' kind.
  void fill(Job& job, std::span<const int64_t> at_rows, std::span<const int64_t> at_columns,
            Matrix block) const;
  // The matrix that one of its triangles stands for.
  Operator mirrored(Mirror mirror) const;
  // For a Source. The operator must outlive it.
  Source::Compute blocks() const;
  // The formula on the job's device, where it stays until the job ends.
  PlacedMatrix& placed(Job& job) const { return job.attachment<PlacedMatrix>(formula.value()); }

  Type type = Type::float64;
  int64_t rows = 0;
  int64_t columns = 0;
  std::optional<FormulaMatrix> formula{};
  FillFunction function{};  // if there is no formula
  // Of each unknown, if they were given. Missing coordinates are zero.
  std::vector<std::array<double, 3>> points{};
};

}  // namespace towline

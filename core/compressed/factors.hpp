// All that is kept of a compressed matrix. It never changes: better factors are a new object.
#pragma once

#include "core/compressed/block_matrix.hpp"
#include "core/compressed/layout.hpp"
#include "core/compressed/tile_lu.hpp"

namespace towline {

struct Accuracy {
  double tolerance = 0;
  tow_check check = TOW_CHECK_FULL;
};

struct CompressionPlan {
  Accuracy accuracy;
  std::optional<Mirror> mirror{};
  bool may_give_up = true;  // on a matrix whose first tiles stay dense
  // How often the factors and the copy have been tightened.
  int level = 0;
  int copy_level = 0;

  static constexpr int last_level = 2;
  std::optional<Symmetry> symmetry() const {
    if (!mirror) return std::nullopt;
    return mirror->hermitian ? Symmetry::hermitian : Symmetry::symmetric;
  }
};

struct CompressedFactors : System {
  CompressedFactors() = default;
  // `entries` is not empty, and has been mirrored as the plan says. A copy that `earlier` factors
  // have is used again, if it is for this plan. May throw DoesNotCompress.
  CompressedFactors(Job& job, std::shared_ptr<const Operator> entries, Type element,
                    const CompressionPlan& wanted, const CompressedFactors* earlier = nullptr);

  const char* method() const override { return "compressed lu"; }
  Inverse inverse(Job& job, int64_t most_columns) const override;
  // From every entry. There is no bound.
  void multiply(Job& job, Transpose op, Matrix x, Matrix y, Matrix bound) const override;

  int64_t bytes() const;
  // For the report.
  std::string describe(const Job& job) const;

  std::shared_ptr<const Operator> a;  // null if it was a function, and they have been stored
  CompressionPlan plan;
  std::shared_ptr<const Layout> layout;
  std::shared_ptr<const BlockMatrix> copy;  // null where entries are worked out again instead
  std::shared_ptr<const TileLu> lu;
};

// Takes columns in the job's memory between the caller's numbering and scale, and the layout's.
class Translator {
 public:
  Translator(Job& job, const Layout& layout, Transpose op);

  void to_layout(Matrix given, Matrix result) const;
  void to_caller(Matrix given, Matrix result) const;
  // In the layout's order: the caller's b to the layout's, and the layout's x to the caller's.
  void scale_equations(Matrix b) const { job_.queue().scale_rows(b, equations_); }
  void scale_unknowns(Matrix x) const { job_.queue().scale_rows(x, unknowns_); }

 private:
  Job& job_;
  const int32_t* orders_;
  const double* equations_;
  const double* unknowns_;
};

}  // namespace towline

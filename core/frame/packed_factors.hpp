// The factors of a stack of small matrices, in one array in LAPACK's layout.
#pragma once

#include <map>

#include "core/frame/operation.hpp"
#include "core/frame/stored_factors.hpp"

namespace towline {

// The array serves each member that draws no warning and needs no scaling. Any other has NaN there,
// so that batched work doubts it, and an object of its own.
class PackedFactors : Immovable {
 public:
  using Make = FunctionRef<KeptFactors(Job&, const Piece&)>;
  // What they are made from: the matrices, or factors that were made elsewhere.
  struct Given {
    const Array& matrices;
    const FactorPlan& plan;
    bool factored = false;
    const Array* pivots = nullptr;
  };

  // Null unless the stack suits and fits. The operation knows of all the inputs, and `make` is the
  // route for one.
  static std::unique_ptr<PackedFactors> of(Call& call, const Operation& operation,
                                           const Given& given, Make make);
  PackedFactors(Job& job, const Array& shape, const Given& given);

  const Array& factors() const { return factors_; }
  const Optional& pivots() const { return pivots_; }
  DeviceState& home() const { return home_; }
  const char* method() const { return plan_.cholesky ? "batched cholesky" : "batched lu"; }
  int64_t bytes() const;

  // Tells an operation that reads the factors of the other arrays.
  void declare(Operation& operation) const;
  SmallTask substitution(Transpose op) const;
  // For a piece of such an operation.
  std::vector<int64_t> members_with_objects(const Piece& piece) const;  // in ascending order
  void visit(Job& job, const Piece& at, FunctionRef<void(const KeptFactors&)> body) const;

 private:
  void fill(Job& job, const Piece& piece, const Given& given) const;
  void keep(Job& job, const Piece& at, Make make);

  DeviceState& home_;
  FactorPlan plan_;
  std::vector<Block> blocks_;
  Array factors_;
  Optional pivots_;  // from 0
  Array norms_;      // NaN where it is not known
  std::mutex mutex_;
  std::map<const std::byte*, KeptFactors> others_;  // by their place in `factors_`
};

}  // namespace towline

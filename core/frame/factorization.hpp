// Factors that are kept for later calls: of a stack of any shape, which is most often one matrix.
#pragma once

#include "core/frame/packed_factors.hpp"

namespace towline {

struct Factorization {
  static constexpr const char* kind = "factorization";
  static constexpr uint8_t tag = 0xF1;

  // `matrices` holds them or their factors, and the operation knows of all the inputs.
  static std::shared_ptr<Factorization> of(Call& call, Operation& operation, const Array& matrices,
                                           PackedFactors::Make make);
  // The same in one array, or null where that does not suit. What `make` gives must own its memory.
  static std::shared_ptr<Factorization> packed_of(Call& call, const Operation& operation,
                                                  const PackedFactors::Given& given,
                                                  PackedFactors::Make make);

  const char* method() const { return cholesky ? "cholesky" : "lu"; }
  // For broadcasting: its matrices lie where the members' factors, or their objects, do.
  const Array& a() const { return packed ? packed->factors() : places; }
  // For a piece of an operation that `operation` began.
  void visit(Job& job, const Piece& at, FunctionRef<void(const KeptFactors&)> body) const;
  void use(Job& job, const Piece& at, FunctionRef<void(Job&, StoredFactors&)> body) const {
    visit(job, at, [&](const KeptFactors& kept) { kept.use(job, body); });
  }
  // Null if the factors are dense.
  CompressedSolver* compressed() const {
    return members.size() == 1 ? members[0].compressed.get() : nullptr;
  }

  // Starts an operation on the members.
  Operation operation(Call& call) const;
  void run(Call& call, Operation& operation, Routes routes) const;
  void require_apart(const Array& output) const;
  // `lack` is what compressed factors do not have, and what to do about it.
  void require_dense(const char* lack) const;

  std::shared_ptr<const Context> context;
  int64_t order = 0;
  std::optional<Half> cholesky;  // the half that was read, if the factors are Cholesky's
  std::unique_ptr<PackedFactors> packed;
  std::vector<KeptFactors> members;  // unless they are packed
  Array places;
  Array borrowed{.rank = 1};        // the caller's array, if it holds any factors
  std::vector<DeviceState*> homes;  // at least one
  bool takes_tolerance = true;
  std::shared_ptr<const Operator> entries;  // if it is of one, and dense
  DenseResidual residual;
};

constexpr auto factorizations = lasting<HandleTable<const Factorization>>;

}  // namespace towline

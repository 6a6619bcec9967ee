// Factors that are kept for later calls: of a stack of any shape, which is most often one matrix.
#pragma once

#include "core/compressed/solver.hpp"
#include "core/frame/operation.hpp"
#include "core/frame/stored_factors.hpp"

namespace towline {

struct Factorization {
  static constexpr const char* kind = "factorization";
  static constexpr uint8_t tag = 0xF1;

  // One matrix's factors of either kind, or else why it has none.
  struct Member {
    // For dense factors.
    void use(Job& job, FunctionRef<void(Job&, StoredFactors&)> body) const;
    // What stands for a number that it has no factors to give.
    double instead(double if_singular) const {
      return failure == TOW_ERROR_SINGULAR ? if_singular : NAN;
    }

    std::unique_ptr<StoredFactors> factors{};
    std::unique_ptr<CompressedSolver> compressed{};
    tow_status failure = TOW_OK;
  };

  // `matrices` holds them or their factors, and the operation knows of all the inputs.
  static std::shared_ptr<Factorization> of(Call& call, Operation& operation, const Array& matrices,
                                           FunctionRef<Member(Job&, const Piece&)> make);

  const char* method() const { return cholesky ? "cholesky" : "lu"; }
  const Member& member(const Piece& at) const {
    return *reinterpret_cast<const Member*>(at[a].data);
  }
  // Null if the factors are dense.
  CompressedSolver* compressed() const {
    return members.size() == 1 ? members[0].compressed.get() : nullptr;
  }

  // Starts an operation on the members.
  Operation operation(Call& call) const;
  void run(Call& call, Operation& operation, const Routes& routes) const;
  void require_apart(const Array& output) const;
  // `lack` is what compressed factors do not have, and what to do about it.
  void require_dense(const char* lack) const;

  std::shared_ptr<const Context> context;
  int64_t order = 0;
  std::optional<Half> cholesky;  // the half that was read, if the factors are Cholesky's
  std::vector<Member> members;
  Array a;                          // for broadcasting: its matrices lie where the members do
  Array borrowed{.rank = 1};        // the caller's array, if it holds any factors
  std::vector<DeviceState*> homes;  // at least one
  bool takes_tolerance = true;
  std::shared_ptr<const Operator> entries;  // if it is of one, and dense
  DenseResidual residual;
};

constexpr auto factorizations = lasting<HandleTable<const Factorization>>;

}  // namespace towline

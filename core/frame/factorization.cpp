#include "core/frame/factorization.hpp"

#include "core/base/overlap.hpp"

namespace towline {

void Factorization::Member::use(Job& job, FunctionRef<void(Job&, StoredFactors&)> body) const {
  if (factors) return factors->at_home(job, [&](Job& own) { body(own, *factors); });
  fail(failure, "a could not be factored: ",
       failure == TOW_ERROR_SINGULAR                ? "it is singular"
       : failure == TOW_ERROR_NOT_POSITIVE_DEFINITE ? "it is not positive definite"
                                                    : "it or its factors are not finite");
}

std::shared_ptr<Factorization> Factorization::of(Call& call, Operation& operation,
                                                 const Array& matrices,
                                                 FunctionRef<Member(Job&, const Piece&)> make) {
  auto made = std::make_shared<Factorization>();
  made->context = call.context;
  made->order = matrices.shape[matrices.rank - 1];
  made->members.resize(operation.shape().count());
  made->a =
      with_axes(operation.shape().packed_at(made->members.data()), {made->order, made->order});
  for (int64_t& stride : made->a.strides) stride *= sizeof(Member) / sizeof(int32_t);
  made->a.name = "a";
  made->a.type = matrices.type;

  // Factors stay on the GPU that holds their matrices, however small those are.
  operation.run(matrices.gpu != on_host || Crossovers().solve(made->order, 1),
                [&](Job& job, const Piece& at) {
                  Member& member = made->members[at.index()] = {};
                  try {
                    member = make(job, at);
                  } catch (const Error& error) {
                    member.failure = error.status();
                    throw;
                  }
                });
  for (const Member& member : made->members) {
    if (!member.factors && !member.compressed) continue;
    if (member.factors && !member.factors->current()->lu.factors.block) made->borrowed = matrices;
    DeviceState* const home = member.factors ? &member.factors->home() : &member.compressed->home();
    if (std::ranges::count(made->homes, home) == 0) made->homes.push_back(home);
  }
  if (made->homes.empty()) {
    made->homes = {call.outcome.device == std::string_view("cpu") ? &DeviceState::on(on_host)
                                                                  : &call.gpu(matrices.gpu)};
  }
  return made;
}

Operation Factorization::operation(Call& call) const {
  Operation result(call, method());
  result.reads(a);
  return result;
}

void Factorization::run(Call& call, Operation& operation, const Routes& routes) const {
  for (const DeviceState* const home : homes) {
    if (home->device().alive()) continue;
    fail(TOW_ERROR_HANDLE, "the factorization on ", home->device().traits().name,
         " ended with a device reset, a fork or exit; factor the matrix again");
  }
  call.outcome.reason = "the factors are there";
  operation.run_there(homes, routes);
}

void Factorization::require_apart(const Array& output) const {
  if (!may_overlap(output, borrowed)) return;
  fail(TOW_ERROR_ARGUMENT, output.name, " overlaps a, which holds the factors");
}

void Factorization::require_dense(const char* lack) const {
  if (compressed() != nullptr) fail(TOW_ERROR_UNSUPPORTED, "compressed factors ", lack);
}

}  // namespace towline

#include "core/frame/factorization.hpp"

#include "core/base/overlap.hpp"

namespace towline {

std::shared_ptr<Factorization> Factorization::of(Call& call, Operation& operation,
                                                 const Array& matrices, PackedFactors::Make make) {
  auto made = std::make_shared<Factorization>();
  made->context = call.context;
  made->order = matrices.shape[matrices.rank - 1];
  made->members.resize(operation.shape().count());
  made->places =
      with_axes(operation.shape().packed_at(made->members.data()), {made->order, made->order});
  for (int64_t& stride : made->places.strides) stride *= sizeof(KeptFactors) / sizeof(int32_t);
  made->places.name = "a";
  made->places.type = matrices.type;

  // Factors stay on the GPU that holds their matrices, however small those are.
  operation.run(matrices.gpu != on_host || Crossovers().solve(made->order, 1),
                [&](Job& job, const Piece& at) {
                  KeptFactors& member = made->members[at.index()] = {};
                  try {
                    member = make(job, at);
                  } catch (const Error& error) {
                    member.failure = error.status();
                    throw;
                  }
                });
  for (const KeptFactors& member : made->members) {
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

std::shared_ptr<Factorization> Factorization::packed_of(Call& call, const Operation& operation,
                                                        const PackedFactors::Given& given,
                                                        PackedFactors::Make make) {
  std::unique_ptr<PackedFactors> packed = PackedFactors::of(call, operation, given, make);
  if (!packed) return nullptr;
  auto made = std::make_shared<Factorization>();
  made->context = call.context;
  made->order = given.matrices.last(2).shape[0];
  made->homes = {&packed->home()};
  made->packed = std::move(packed);
  return made;
}

void Factorization::visit(Job& job, const Piece& at,
                          FunctionRef<void(const KeptFactors&)> body) const {
  if (packed) return packed->visit(job, at, body);
  body(*reinterpret_cast<const KeptFactors*>(at[places].data));
}

Operation Factorization::operation(Call& call) const {
  Operation result(call, method());
  result.reads(a());
  if (packed) packed->declare(result);
  return result;
}

void Factorization::run(Call& call, Operation& operation, Routes routes) const {
  for (const DeviceState* const home : homes) {
    if (home->device().alive()) continue;
    fail(TOW_ERROR_HANDLE, "the factorization on ", home->device().traits().name,
         " ended with a device reset, a fork or exit; factor the matrix again");
  }
  call.outcome.reason = "the factors are there";
  // A GPU would take small matrices one at a time, far more slowly than the host's cores do.
  const auto on_cpu = [](Job& job, const Piece& piece) {
    piece.deliver(job, [](int64_t) { return true; }, [](int64_t, int64_t) {});
  };
  const auto no_workspace = [](const Device&) -> int64_t { return 0; };
  if (packed && !routes.batch && packed->home().gpu() != on_host)
    routes.batch = Batch{method(), on_cpu, no_workspace,
                         std::max<int64_t>((64 << 20) / a().last(2).bytes(), 1)};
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

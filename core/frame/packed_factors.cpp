#include "core/frame/packed_factors.hpp"

#include "core/frame/choice.hpp"
#include "core/frame/doubts.hpp"
#include "core/frame/member_factors.hpp"
#include "core/frame/systems.hpp"

namespace towline {

std::unique_ptr<PackedFactors> PackedFactors::of(Call& call, const Operation& operation,
                                                 const Given& given, Make make) {
  const Array& matrices = given.matrices;
  const int64_t n = matrices.shape[matrices.rank - 1];
  if (operation.shape().count() < 2 || n == 0 || n > Queue::widest_in_each || given.plan.mixed ||
      call.device().gpus.size() > 1) {
    return nullptr;
  }
  std::unique_ptr<PackedFactors> made;
  // Factors stay on the GPU that holds their matrices, however small those are.
  run_on_best_device(call, std::array{&matrices}, false, [&](Job& job) {
    made.reset();
    const int64_t wanted = matrices.bytes() + matrices.bytes() / n;
    if (job.room(wanted) < wanted) return;
    made = std::make_unique<PackedFactors>(job, operation.shape(), given);
    Operation own = operation;
    own.writes(made->factors_, matrices.type, {n, n});
    own.writes(made->pivots_, Type::int32, {n});
    own.writes(made->norms_, real_of(matrices.type), {});
    const auto each = [&](Job& part, const Piece& at) { made->keep(part, at, make); };
    const auto together = [&](Job& part, const Piece& piece) { made->fill(part, piece, given); };
    const auto workspace = [&](const Device&) { return members_workspace(matrices, given.plan); };
    own.run_there(std::array{&job.state()},
                  {each, Batch{made->method(), together, workspace, 1 << 29}});
  });
  return made;
}

PackedFactors::PackedFactors(Job& job, const Array& shape, const Given& given)
    : home_(job.state()), plan_(given.plan) {
  const Type type = given.matrices.type;
  const int64_t n = given.matrices.last(2).shape[0];
  const auto room = [&](const char* name, Type own, std::initializer_list<int64_t> core) {
    const Array whole = with_axes(shape, core);
    blocks_.push_back(job.allocate(whole.count() * size_of(own)));
    Array array =
        Array::contiguous(blocks_.back().get(), own, whole.rank, whole.shape.data(), TOW_ROW_MAJOR);
    array.name = name;
    array.gpu = job.gpu();
    return array;
  };
  factors_ = room("a", type, {n, n});
  // In the order of the matrices, in which an export will most likely want them.
  if (given.matrices.last(2).matrix().runs_down_columns())
    std::swap(factors_.strides[shape.rank], factors_.strides[shape.rank + 1]);
  if (!plan_.cholesky) pivots_ = room("pivots", Type::int32, {n});
  norms_ = room("norms", real_of(type), {});
  plan_.check = plan_.lasting = false;
}

int64_t PackedFactors::bytes() const {
  int64_t bytes = factors_.bytes();
  for (const auto& [place, other] : others_) bytes += other.bytes();
  return bytes;
}

void PackedFactors::declare(Operation& operation) const {
  if (pivots_) operation.reads(*pivots_, 1);
  operation.reads(norms_, 0);
}

SmallTask PackedFactors::substitution(Transpose op) const {
  using enum SmallTask::Factors;
  SmallTask task = substitution_with(plan_.cholesky ? cholesky : lu, op);
  task.check = false;
  task.upper = plan_.half == Half::upper;
  return task;
}

void PackedFactors::fill(Job& job, const Piece& piece, const Given& given) const {
  const MemberFactors into{piece.all(factors_).stack(),
                           pivots_ ? piece.all(*pivots_).stack() : Stack{},
                           piece.all(norms_).stack(), make_doubts(job, 2 * piece.count())};
  SmallTask verdict = verdict_on(into, plan_);
  if (given.factored) {
    transfer(job, piece.all(given.matrices), piece.all(factors_));
    if (given.pivots != nullptr)
      verdict.in[2] = within_reach(job, piece.all(*given.pivots)).stack();
    verdict.index_base = job.task().index_base;
  } else {
    verdict = factor_members(job, piece.all(given.matrices), plan_, into);
  }
  if (verdict.check) job.queue().work_on_small(verdict);
  piece.deliver_listed(job, fetch_places(job, into.doubts), [](int64_t, int64_t) {});
}

void PackedFactors::keep(Job& job, const Piece& at, Make make) {
  const auto set_aside = [&](KeptFactors other) {
    const std::lock_guard lock(mutex_);
    others_[at.address(factors_)] = std::move(other);
  };
  KeptFactors made;
  try {
    made = make(job, at);
  } catch (const Error& error) {
    set_aside({.failure = error.status()});
    throw;
  }
  const auto own = made.factors->current();
  if (job.outcome().warning != TOW_OK || !own->exponents.empty() || own->slabs != nullptr) {
    const int64_t n = own->order;
    send_numbers(job, Numbers(n * n, NAN), place_of(at[factors_]));
    return set_aside(std::move(made));
  }
  store(job, own->lu.factors.view, at[factors_]);
  if (pivots_) transfer(job, {as_words(own->lu.pivots.data(), own->order)}, place_of(at[*pivots_]));
  store(job, {own->norm}, 1, at[norms_]);
  job.finish();
}

std::vector<int64_t> PackedFactors::members_with_objects(const Piece& piece) const {
  const std::byte* const first = piece.address(factors_);
  const std::byte* const last = piece.address(factors_, piece.count() - 1);
  const int64_t stride = piece.count() > 1 ? piece.address(factors_, 1) - first : 1;
  std::vector<int64_t> members;
  for (auto other = others_.lower_bound(first); other != others_.end() && other->first <= last;
       ++other) {
    if ((other->first - first) % stride == 0) members.push_back((other->first - first) / stride);
  }
  return members;
}

void PackedFactors::visit(Job& job, const Piece& at,
                          FunctionRef<void(const KeptFactors&)> body) const {
  if (const auto other = others_.find(at.address(factors_)); other != others_.end())
    return body(other->second);
  const int64_t n = at[factors_].shape[0];
  std::vector<int32_t> pivots(pivots_ ? n : 0);
  if (pivots_) transfer(job, place_of(at[*pivots_]), {as_words(pivots.data(), n)});
  Factors own = import_factors(job, place_of(at[factors_]), std::move(pivots), plan_);
  own.norm = fetch_numbers(job, place_of(at[norms_]))[0].real();
  body({std::make_unique<StoredFactors>(job, std::move(own), false)});
}

}  // namespace towline

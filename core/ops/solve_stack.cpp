#include "core/ops/solve_stack.hpp"

#include <algorithm>

#include "core/ops/cholesky.hpp"
#include "core/ops/slab_lu.hpp"
#include "core/ops/small_stack.hpp"
#include "core/ops/solve.hpp"
#include "core/ops/stack_call.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"
#include "core/runtime/pieces.hpp"

namespace towline::ops {
namespace {

// Repeating so small a factorization costs less than the calls that would share it.
int64_t worth_sharing(int64_t order, int64_t systems) {
  if (order > Queue::widest_in_stack) return 2;
  return std::max<int64_t>(order > 32 ? std::min<int64_t>(systems, 16) : systems, 2);
}

// An estimate: below order 8, moving a system costs more than solving it.
bool is_stack_worth_a_gpu(int64_t order, int64_t sides, int64_t systems) {
  const auto n = static_cast<double>(order);
  const double work = static_cast<double>(systems) * n * n * (n + 3 * static_cast<double>(sides));
  return is_worth_a_gpu(order, sides) || (order >= 8 && work >= 0x1p28);
}

struct Completed {
  PlacedStack a;
  std::vector<int64_t> failed_pivots;  // only where they were taken as positive definite
};

// The whole matrices, on the job's device. There is no batched solver for Cholesky factors, so
// those only show which matrices are not positive definite.
Completed complete(Job& job, const PlacedStack& a) {
  const Call& call = job.call();
  if (call.assume_a == TOW_ASSUME_GENERAL) {
    const PlacedStack near = place_on(job, a);
    move(job, a, near);
    return {near, {}};
  }
  const Half half = call.half(Half::upper);
  const Stack packed = pack(
      job, a, half, symmetry_of(call) == Symmetry::symmetric ? Above::mirrored : Above::adjoint);
  const PlacedStack whole{half == Half::lower ? packed : transposed(packed), job.gpu()};
  if (call.assume_a != TOW_ASSUME_POSITIVE_DEFINITE) return {whole, {}};
  return {whole, cholesky_in_place(job, pack(job, {packed, job.gpu()}, Half::lower, Above::zero))};
}

class StackSolve {
 public:
  StackSolve(Job& job, StackCall& whole, const Runs& runs)
      : job_(job), whole_(whole), runs_(runs), first_(runs[0]) {
    const bool resident = std::max({first_.a.gpu, first_.b.gpu, first_.x.gpu}) != on_host;
    stations_ = stations_for_pieces(job, !resident);
    lanes_ = lanes_for(job, std::ssize(stations_));
  }

  void run() {
    const int64_t n = first_.a.view.first.rows;
    if (first_.a.view.stride == 0 && first_.count() >= worth_sharing(n, whole_.shape().count())) {
      job_.call().outcome.method = "lu";
      return in_pieces(first_.count(), lanes_for_large(), &StackSolve::solve_shared);
    }
    if (n > Queue::widest_in_stack || whole_.shape().rank == 0) {
      job_.call().outcome.method = "lu";
      return in_pieces(1, lanes_for_large(), &StackSolve::solve_alone);
    }
    job_.call().outcome.method = "batched lu";
    solve_all_small();
  }

 private:
  using Method = void (StackSolve::*)(Job&, const Run&) const;

  int64_t bytes_each() const {
    return first_.a.view.first.bytes() + 2 * first_.x.view.first.bytes();
  }

  int lanes_for_large() const {
    return towline::lanes_for_large(job_, std::ssize(stations_), bytes_each());
  }

  void solve_all_small() const {
    const bool moved =
        !is_usable(job_, first_.a) || !is_usable(job_, first_.b) || !is_usable(job_, first_.x);
    if (job_.gpu() == on_host) {
      // Pieces that stay in the cache, and are worth waking a thread for.
      const int64_t most = divide_up(256 << 10, bytes_each());
      return in_pieces(most > 8 ? round_up(most, 8) : most, lanes_, &StackSolve::solve_small);
    }
    const int lanes = moved || runs_.count() > 1 ? lanes_ : 1;
    const Matrix& b = first_.b.view.first;
    const int64_t copies = job_.call().assume_a == TOW_ASSUME_GENERAL ? 0 : 2;
    const int64_t needed = (moved ? bytes_each() : 0) + copies * first_.a.view.first.bytes() +
                           int64_t{sizeof(int32_t)} +
                           job_.device().stack_workspace(b.type, b.rows, b.columns, 1);
    const int64_t room = job_.call().room(int64_t{moved ? 96 : 1024} * lanes << 20) / lanes;
    in_pieces(std::max<int64_t>(room / needed, 1), lanes, &StackSolve::solve_small);
  }

  void in_pieces(int64_t most, int lanes, Method method) const {
    run_pieces(job_.call(), lanes, runs_.count_pieces(most), [&](Call& part, int64_t index) {
      Job job(part, *stations_[index % stations_.size()]);
      (this->*method)(job, runs_.piece(most, index));
      job.finish();
      if (index == 0 && *part.outcome.method != '\0')
        job_.call().outcome.method = part.outcome.method;
    });
  }

  void solve_small(Job& job, const Run& run) const {
    const int64_t count = run.count();
    const auto [a, failed_pivots] = complete(job, run.a);
    const PlacedStack b = place_on(job, run.b);
    const PlacedStack x = place_on(job, run.x);
    move(job, run.b, b);
    auto* const codes = job.allocate<int32_t>(count + 1);
    const Matrix& sides = b.view.first;
    Workspace workspace{nullptr,
                        job.device().stack_workspace(sides.type, sides.rows, sides.columns, count)};
    if (workspace.bytes > 0) workspace.data = job.allocate(workspace.bytes).get();
    job.queue().fill(reinterpret_cast<std::byte*>(codes + count), sizeof(int32_t), 0);
    if (is_usable(job, run.x)) whole_.note_writing();
    job.queue().solve_stack({a.view, b.view, x.view, job.call().check, codes, codes + count},
                            workspace);
    const bool indefinite =
        std::ranges::any_of(failed_pivots, [](int64_t pivot) { return pivot > 0; });
    if (indefinite || fetch(job, codes + count, 1)[0] != 0) {
      std::vector<int32_t> found = fetch(job, codes, count);
      for (int64_t i = 0; i < count; ++i) {
        if (indefinite && failed_pivots[i] > 0 && found[i] != TOW_ERROR_NOT_FINITE) {
          found[i] = TOW_ERROR_NOT_POSITIVE_DEFINITE;
          spoil(job, x[i]);
        }
        if (found[i] != TOW_OK) whole_.findings().add(run.index(i), found[i], run.a[i]);
      }
    }
    whole_.note_writing();
    move(job, x, run.x);
  }

  void solve_alone(Job& job, const Run& run) const {
    whole_.solve_alone(job, run, [&] { solve_one(job, run.a[0], run.b[0], run.x[0], false); });
  }

  void solve_shared(Job& job, const Run& run) const {
    const Array a = run.a[0];
    Factors factors;
    const Error outcome = Findings::attempt(job.call(), [&] {
      in_core_or_in_slabs(job, {place_of(a), {}, false}, [&](Job& own, const Input& input) {
        RightHandSides probe(own, a.type, a.shape[0], nullptr, job.call().check);
        factors = factor_and_solve(own, input, false, false, probe);
      });
      judge(job.call(), factors);
    });
    if (outcome.status() < 0) return whole_.give_up(job, outcome, run);
    std::optional<Job> host;
    if (factors.lu.slabs != nullptr) host.emplace(job.call(), Station::cpu());
    whole_.solve_with_factors(host ? *host : job, factors, outcome, Transpose::none, run);
  }

  Job& job_;
  StackCall& whole_;
  const Runs& runs_;
  Run first_;
  std::vector<Station*> stations_;
  int lanes_ = 1;
};

}  // namespace

void solve_stack(Call& call, const Array& a, const Array& b, const Array& x) {
  StackCall whole(call, a, b, x);
  const int64_t n = a.shape[a.rank - 1];
  const int64_t systems = whole.shape().count();
  const bool large = is_stack_worth_a_gpu(n, std::max<int64_t>(whole.sides(), 1), systems);
  run_on_best_device(call, {&a, &b, &x, call.status ? &*call.status : &x}, large, [&](Job& job) {
    whole.run(job, a.extent(), worth_sharing(n, systems),
              [&](const Runs& runs) { StackSolve(job, whole, runs).run(); });
  });
}

}  // namespace towline::ops

#include "capi/src/boundary.hpp"
#include "core/base/overlap.hpp"
#include "core/formula/facts.hpp"
#include "core/frame/arguments.hpp"
#include "core/frame/choice.hpp"
#include "core/transfer/formula_run.hpp"
#include "core/transfer/formula_stream.hpp"

using namespace towline;

namespace {

using formula::Argument;
using formula::Bound;
using formula::Program;
using formula::Slot;
using Role = Slot::Role;

class Evaluation {
 public:
  Evaluation(Call& call, const Bound& given);
  void run();

 private:
  bool needs_copy(const Job& job, const Slot& slot) const;
  std::vector<bool> map_host_arrays(Job& job, const Bound& bound, Sweep& sweep) const;
  void run(Job& job, double work) const;

  Call& call_;
  const Bound& given_;
  // For each array: an input that a write to another element could change, or an output that must
  // wait until all subscripts have passed.
  std::vector<bool> in_the_way_;
  // Cancelling halfway through a formula that overwrites its input would lose that input.
  bool may_cancel_ = true;
};

Evaluation::Evaluation(Call& call, const Bound& given)
    : call_(call), given_(given), in_the_way_(given.arrays.size()) {
  const std::vector<Slot>& slots = given.program.slots;
  for (size_t place = 0; place < slots.size(); ++place) {
    if (slots[place].role != Role::write) continue;
    const Array& output = given.array(slots[place]);
    require_writable(output);
    for (const Slot& earlier : std::span(slots).first(place)) {
      if (earlier.role == Role::index) continue;
      const Array& other = given.array(earlier);
      const bool same = same_view(output, other);
      if (!same && !may_overlap(output, other)) continue;
      if (earlier.role == Role::write) {
        fail(TOW_ERROR_ARGUMENT, other.name, " and ", output.name,
             " share memory, so they cannot both be written");
      }
      call.exposed_inputs.push_back(other.extent());
      if (given.program.relaxed) {
        in_the_way_[slots[place].source] = true;
      } else {
        may_cancel_ = false;
        if (!same) in_the_way_[earlier.source] = true;
      }
    }
  }
}

bool Evaluation::needs_copy(const Job& job, const Slot& slot) const {
  constexpr int64_t most_broadcast_bytes = int64_t{256} << 20;
  if (slot.role == Role::index) return false;
  const Array& array = given_.array(slot);
  if (slot.role == Role::table) return !is_within_reach(job, array);
  if (array.gpu == job.gpu() || in_the_way_[slot.source]) return in_the_way_[slot.source];
  // An element that is read many times should cross the bus once.
  const Array distinct = array.distinct();
  return array.gpu != on_host ||
         (distinct.count() < given_.shape.count() && distinct.bytes() <= most_broadcast_bytes);
}

// Points the tracks of pinned arrays at where kernels find them, and tells which others are left.
std::vector<bool> Evaluation::map_host_arrays(Job& job, const Bound& bound, Sweep& sweep) const {
  std::vector<bool> staged(job.on_cpu() ? 0 : sweep.tracks.size());
  for (size_t place = 0; place < staged.size(); ++place) {
    const Slot& slot = bound.program.slots[place];
    if (slot.role == Role::index || bound.array(slot).gpu != on_host) continue;
    const Type type = slot.type;
    Track& track = sweep.tracks[place];
    // Gaps within a row would waste most of each of the bus's packets.
    constexpr int64_t shortest_run = 256;
    const bool suits_bus =
        track.is_aligned(type) &&
        (sweep.is_dense(place, type) ||
         (track.strides[0] == size_of(type) && sweep.shape[0] * size_of(type) >= shortest_run));
    const Extent extent = bound.array(slot).extent();
    const std::byte* const mapped = suits_bus ? job.device().mapped(extent) : nullptr;
    if (mapped != nullptr) {
      track.start += reinterpret_cast<intptr_t>(mapped) - reinterpret_cast<intptr_t>(extent.begin);
      call_.outcome.method = "mapped formula";
    }
    staged[place] = mapped == nullptr;
  }
  return staged;
}

void Evaluation::run(Job& job, double work) const {
  call_.outcome.method = "formula";
  if (given_.shape.count() == 0) return;
  Bound bound = given_;
  if (bound.program.relaxed) learn_contents(job, bound, work);
  if (!bound.contents.empty()) work = formula::Facts(bound).work();
  for (const Slot& slot : given_.program.slots) {
    if (!needs_copy(job, slot)) continue;
    const auto make = slot.role == Role::write ? room_like : working_copy;
    bound.arrays[slot.source] = make(job, given_.array(slot), job.gpu());
  }
  FormulaRun run(job, given_);
  if (may_cancel_) run.expect(work);
  run.run_early_sums(bound);
  run.schedule(bound);

  Sweep sweep = bound.sweep();
  const std::vector<bool> staged = map_host_arrays(job, bound, sweep);
  std::optional<FormulaStream> stream;
  if (std::ranges::count(staged, true) > 0) {
    stream.emplace(job, bound.program, sweep, staged, run.piece_length(bound.program));
    call_.outcome.method = "streamed formula";
  }
  const Code* const code = run.prepare(bound.program, stream ? stream->sample() : sweep);
  for (const Slot& slot : bound.program.slots) {
    if (slot.role == Role::write) job.before_writing(bound.array(slot).extent());
  }
  if (stream) {
    const double last_work = bound.program.cost() * static_cast<double>(sweep.count());
    stream->run(code, [&](double fraction) {
      if (may_cancel_) call_.progress.report(run.fraction_after(fraction * last_work));
    });
  } else {
    run.run(code, bound.program, sweep);
  }
  run.check();
  job.finish();
  for (const Slot& slot : given_.program.slots) {
    if (slot.role == Role::write) transfer(job, bound.arrays[slot.source], given_.array(slot));
  }
}

void Evaluation::run() {
  std::vector<const Array*> arrays;
  arrays.reserve(given_.arrays.size());
  double bytes = 0;
  for (const Array& array : given_.arrays) {
    arrays.push_back(&array);
    bytes += static_cast<double>(array.distinct().bytes());
  }
  const double work = given_.program.relaxed
                          ? formula::Facts(given_).work()
                          : given_.program.cost() * static_cast<double>(given_.shape.count());
  run_on_best_device(call_, arrays, Crossovers().formula(work, bytes, call_.threads()),
                     [&](Job& job) { run(job, work); });
}

// Column-major if every input that has an order is, tables apart.
tow_order order_among(const Bound& bound) {
  bool by_columns = false;
  for (const Slot& slot : bound.program.slots) {
    if (slot.role != Role::read && slot.role != Role::write) continue;
    const Array& array = bound.array(slot);
    if (array.rank < 2) continue;
    std::vector<int64_t> strides;
    for (int axis = 0; axis < array.rank; ++axis) {
      if (array.strides[axis] != 0) strides.push_back(std::abs(array.strides[axis]));
    }
    if (!std::ranges::is_sorted(strides)) return TOW_ROW_MAJOR;
    by_columns = by_columns || strides.size() > 1;
  }
  return by_columns ? TOW_COLUMN_MAJOR : TOW_ROW_MAJOR;
}

}  // namespace

tow_status tow_evaluate(tow_context context, const char* formula, int32_t count,
                        const tow_named_array* names, const tow_array* result,
                        const tow_options* options) {
  return guarded_call("evaluate", context, options, [&](Call& call) {
    const std::vector<Argument> arguments = read_names(names, count);
    const Argument given = result != nullptr ? read_argument(*result, "the result") : Argument{};
    const Argument* const output = result != nullptr ? &given : nullptr;
    Program program = formula::parse(read_formula(formula), arguments, output, call.index_base);
    if (program.has_result != (output != nullptr)) {
      fail(TOW_ERROR_ARGUMENT, program.has_result
                                   ? "the formula ends in an expression, but no result was given"
                                   : "a result was given, but the formula ends in an assignment");
    }
    const Bound bound = Bound::of(std::move(program), arguments, output, call.index_base);
    Evaluation(call, bound).run();
    if (!bound.program.doubt.empty()) call.outcome.warn(TOW_WARNING_DOUBTFUL, bound.program.doubt);
  });
}

tow_status tow_evaluate_describe(const char* formula, int32_t count, const tow_named_array* names,
                                 tow_array* result, int32_t* written, const tow_options* options) {
  return guarded_call("evaluate", Reported::no, options, [&](Call& call) {
    tow_array& described = required(result, "result");
    const std::vector<Argument> arguments = read_names(names, count);
    Program program = formula::parse(read_formula(formula), arguments, nullptr, call.index_base);
    const std::vector<Slot> slots = program.slots;  // binding gives them other sources
    const Bound bound = Bound::of(std::move(program), arguments, nullptr, call.index_base);
    described = {};
    if (written != nullptr) std::fill_n(written, count, 0);
    for (const Slot& slot : slots) {
      if (slot.role != Role::write) continue;
      if (slot.source == Slot::result) {
        described = write_array(Array::contiguous(nullptr, slot.type, bound.shape.rank,
                                                  bound.shape.shape.data(), order_among(bound)),
                                TOW_MEMORY_AUTO);
        if (bound.program.result_is_logical) described.flags = TOW_ARRAY_LOGICAL;
      } else if (written != nullptr) {
        written[slot.source] = 1;
      }
    }
  });
}

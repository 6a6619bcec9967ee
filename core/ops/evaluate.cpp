#include "core/ops/evaluate.hpp"

#include <algorithm>

#include "core/ops/stand_in.hpp"
#include "core/ops/stream.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"

namespace towline::ops {
namespace {

using formula::Program;
using formula::Slot;
using formula::Sweep;
using Arrays = std::vector<const Array*>;  // one for each slot; null for an index

Arrays arrays_of(const Program& program, std::span<const Argument> arguments, const Array* result) {
  Arrays arrays;
  for (const Slot& slot : program.slots) {
    arrays.push_back(slot.role == Slot::Role::index ? nullptr
                     : slot.source == Slot::result  ? result
                                                    : &arguments[slot.source]);
  }
  return arrays;
}

int64_t distinct_elements(const Array& array) {
  int64_t count = 1;
  for (int axis = 0; axis < array.rank; ++axis)
    count *= array.strides[axis] != 0 ? array.shape[axis] : 1;
  return count;
}

class Evaluation {
 public:
  Evaluation(Call& call, const Program& program, Arrays arrays);
  void run();

 private:
  bool is_written(size_t slot) const { return program_.slots[slot].role == Slot::Role::write; }
  bool gains_from_gpu() const;
  Arrays within_reach(Job& job, StandIns& stand_ins) const;
  void report(double fraction) const;
  void run_on_cpu(Job& job, const Sweep& sweep) const;
  void run_on_gpu(Job& job, const Arrays& arrays, Sweep sweep) const;

  Call& call_;
  const Program& program_;
  Arrays arrays_;
  Array shape_;
  std::vector<bool> in_the_way_;  // inputs that a write to another element could change
  bool in_place_ = false;         // whether any input is overwritten
};

Evaluation::Evaluation(Call& call, const Program& program, Arrays arrays)
    : call_(call),
      program_(program),
      arrays_(std::move(arrays)),
      shape_(formula::broadcast(program, arrays_)),
      in_the_way_(arrays_.size()) {
  formula::check_indices(program, shape_, call.index_base);
  for (size_t slot = 0; slot < arrays_.size(); ++slot) {
    if (!is_written(slot)) continue;
    const Array& output = *arrays_[slot];
    check_output(output);
    for (size_t earlier = 0; earlier < slot; ++earlier) {
      const Array* const other = arrays_[earlier];
      if (other == nullptr) continue;
      const bool same = formula::same_view(output, *other);
      if (!same && !formula::may_overlap(output, *other)) continue;
      if (is_written(earlier)) {
        fail(TOW_ERROR_ARGUMENT, other->name, " and ", output.name,
             " share memory, so they cannot both be written");
      }
      in_place_ = true;
      if (!same) in_the_way_[earlier] = true;
    }
  }
}

// In nanoseconds, for arrays in host memory. Measured on an H100 behind PCIe 5, with 16 cores.
bool Evaluation::gains_from_gpu() const {
  constexpr double bus_bytes = 35;    // in a nanosecond, for all threads
  constexpr double copied_bytes = 4;  // in a nanosecond, for one thread
  constexpr double least_gain = 300e3;
  constexpr double crowding = 2.2;  // of threads that share cores, and fault pages in
  const auto count = static_cast<double>(shape_.count());
  const double threads = call_.context->threads();
  double bytes = 0;
  for (const Array* const array : arrays_) {
    if (array != nullptr)
      bytes += static_cast<double>(distinct_elements(*array) * size_of(array->type));
  }
  const double on_gpu = bytes / std::min(bus_bytes, copied_bytes * threads);
  return crowding * program_.cost() * count / threads > on_gpu + least_gain;
}

Arrays Evaluation::within_reach(Job& job, StandIns& stand_ins) const {
  constexpr int64_t most_broadcast_bytes = int64_t{256} << 20;
  Arrays arrays = arrays_;
  for (size_t slot = 0; slot < arrays.size(); ++slot) {
    const Array* const array = arrays[slot];
    if (array == nullptr) continue;
    const bool elsewhere = array->gpu != job.gpu() && array->gpu != on_host;
    // An element that is read many times should cross the bus once.
    const int64_t distinct = distinct_elements(*array);
    const bool repeats = array->gpu != job.gpu() && distinct < shape_.count() &&
                         distinct * size_of(array->type) <= most_broadcast_bytes;
    if (!elsewhere && !repeats && !in_the_way_[slot]) continue;
    arrays[slot] =
        is_written(slot) ? &stand_ins.make(*array, false, true) : &stand_ins.make_compact(*array);
  }
  return arrays;
}

// Cancelling halfway through a formula that overwrites its input would lose that input.
void Evaluation::report(double fraction) const {
  if (!in_place_) call_.progress.report(fraction);
}

void Evaluation::run_on_cpu(Job& job, const Sweep& sweep) const {
  constexpr double nanoseconds_between_reports = 50e6;
  const auto length =
      static_cast<int64_t>(nanoseconds_between_reports * job.threads() / program_.cost());
  const int64_t pieces = sweep.count_pieces(length);
  call_.input_spent = in_place_;
  for (int64_t index = 0; index < pieces; ++index) {
    report(static_cast<double>(index) / static_cast<double>(pieces));
    job.queue().evaluate(nullptr, program_, pieces == 1 ? sweep : sweep.piece(length, index));
  }
}

void Evaluation::run_on_gpu(Job& job, const Arrays& arrays, Sweep sweep) const {
  std::vector<bool> staged(arrays.size());
  for (size_t slot = 0; slot < arrays.size(); ++slot) {
    if (arrays[slot] == nullptr || arrays[slot]->gpu != on_host) continue;
    const Type type = arrays[slot]->type;
    formula::Track& track = sweep.tracks[slot];
    // Gaps within a row would waste most of each of the bus's packets.
    constexpr int64_t shortest_run = 256;
    const bool suits_bus =
        track.is_aligned(type) &&
        (sweep.is_dense(slot, type) ||
         (track.strides[0] == size_of(type) && sweep.shape[0] * size_of(type) >= shortest_run));
    const Extent extent = arrays[slot]->extent();
    const std::byte* const mapped = suits_bus ? job.device().mapped(extent) : nullptr;
    if (mapped != nullptr) {
      track.start += reinterpret_cast<intptr_t>(mapped) - reinterpret_cast<intptr_t>(extent.begin);
      call_.outcome.method = "mapped formula";
    }
    staged[slot] = mapped == nullptr;
  }
  std::optional<Stream> stream;
  if (std::ranges::count(staged, true) > 0) {
    stream.emplace(job, program_, sweep, staged);
    call_.outcome.method = "streamed formula";
  }
  const PreparedFormula prepared =
      job.device().prepare(program_, stream ? stream->sample() : sweep);
  if (prepared.code) call_.outcome.explain(prepared.origin);
  Queue& queue = job.queue();
  call_.input_spent = in_place_;
  if (stream) {
    stream->run(prepared.code.get(), [&](double fraction) { report(fraction); });
  } else {
    queue.evaluate(prepared.code.get(), program_, sweep);
  }
  job.finish();
}

void Evaluation::run() {
  const Residents residents(arrays_);
  run_on_best_device(call_, {&residents.first}, gains_from_gpu(), [&](Job& job) {
    call_.outcome.method = "formula";
    if (shape_.count() == 0) return;
    residents.wait_for_others(call_);
    StandIns stand_ins(job);
    const Arrays arrays = within_reach(job, stand_ins);
    Sweep sweep = Sweep::over(program_, arrays, shape_, call_.index_base);
    if (job.gpu() == on_host) {
      run_on_cpu(job, sweep);
    } else {
      run_on_gpu(job, arrays, std::move(sweep));
    }
    stand_ins.deliver();
  });
}

// Column-major if every input that has an order is.
tow_order order_among(const Arrays& arrays) {
  bool by_columns = false;
  for (const Array* const array : arrays) {
    std::vector<int64_t> strides;
    for (int axis = 0; array != nullptr && axis < array->rank; ++axis) {
      if (array->strides[axis] != 0) strides.push_back(std::abs(array->strides[axis]));
    }
    if (!std::ranges::is_sorted(strides)) return TOW_ROW_MAJOR;
    by_columns = by_columns || strides.size() > 1;
  }
  return by_columns ? TOW_COLUMN_MAJOR : TOW_ROW_MAJOR;
}

}  // namespace

void evaluate(Call& call, std::string_view text, std::span<const Argument> arguments,
              const Argument* result) {
  const Program program = formula::parse(text, arguments, result, call.index_base);
  if (program.has_result != (result != nullptr)) {
    fail(TOW_ERROR_ARGUMENT, program.has_result
                                 ? "the formula ends in an expression, but no result was given"
                                 : "a result was given, but the formula ends in an assignment");
  }
  Evaluation(call, program, arrays_of(program, arguments, result)).run();
}

Description describe_formula(const Call& call, std::string_view text,
                             std::span<const Argument> arguments) {
  const Program program = formula::parse(text, arguments, nullptr, call.index_base);
  const Arrays arrays = arrays_of(program, arguments, nullptr);
  const Array shape = formula::broadcast(program, arrays);
  Description description;
  for (const Slot& slot : program.slots) {
    if (slot.role != Slot::Role::write) continue;
    if (slot.source != Slot::result) {
      description.written.push_back(slot.source);
      continue;
    }
    description.result = {
        Array::contiguous(nullptr, slot.type, shape.rank, shape.shape.data(), order_among(arrays)),
        false, program.result_is_logical};
  }
  return description;
}

}  // namespace towline::ops

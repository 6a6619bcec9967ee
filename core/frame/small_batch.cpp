#include "core/frame/small_batch.hpp"

#include "core/base/overlap.hpp"
#include "core/frame/doubts.hpp"
#include "core/small/room.hpp"

namespace towline {
namespace {

constexpr int64_t on_any_gpu = 64 << 10;  // bytes of shared memory

Stack turned(const Stack& stack, const SmallBatch::Slot& slot) {
  return slot.transposed ? stack.transposed() : stack;
}

}  // namespace

SmallBatch::SmallBatch(const Operation& operation, const char* method, const SmallTask& task,
                       const Slots& inputs, const Slots& outputs)
    : method_(method),
      model_(task),
      inputs_(inputs),
      outputs_(outputs),
      count_(operation.shape().count()),
      lone_(operation.shape().rank == 0) {
  const auto shape_of = [&](const Slot& slot) {
    return slot.array == nullptr ? Stack{} : turned(alone(operation.member_of(*slot.array)), slot);
  };
  std::ranges::transform(inputs, model_.in.begin(), shape_of);
  std::ranges::transform(outputs, model_.out.begin(), shape_of);
  if (task.work == SmallWork::substitution && model_.in[1].first.columns > SmallTask::most_sides)
    writes_early_ = may_overlap(*inputs[1].array, *outputs[0].array) ||
                    may_overlap(*inputs[0].array, *outputs[0].array);
  if (writes_early_) workspace_ += model_.out[0].first.bytes();
  // Beyond these, cuSOLVER on one member after another is the quicker on an H100.
  constexpr int64_t fewest_far = 32;
  constexpr int64_t most_far_entries = 1 << 17;
  const auto is_modest = [](const Stack& a) {
    return a.first.rows * a.first.columns <= most_far_entries;
  };
  if (small::may_lie_far(model_) && count_ >= fewest_far && small::bytes_for(model_) < INT64_MAX &&
      std::ranges::all_of(model_.in, is_modest) && std::ranges::all_of(model_.out, is_modest)) {
    small::far_room(far_.emplace(model_)) = alone(small::far_room_for(model_));
  }
}

std::optional<Batch> SmallBatch::batch() const {
  if (lone_) return std::nullopt;
  return Batch{.method = method_,
               .work = *this,
               .workspace = *this,
               .most = 1 << 30,
               .task = &model_,
               .far_task = far_ ? &*far_ : nullptr};
}

bool SmallBatch::lies_far_on(const Device& device) const {
  if (!far_ || device.traits().gpu == on_host || !device.takes(*far_)) return false;
  // More members then run at once, which pays where there are so many and sweeps take the time.
  constexpr int64_t many = 512;
  const bool gains = model_.work == SmallWork::eigen ||
                     (model_.work != SmallWork::qr && small::bytes_for(model_) > on_any_gpu);
  return (gains && count_ >= many) || !device.takes(model_);
}

int64_t SmallBatch::operator()(const Device& device) const {
  return workspace_ + (lies_far_on(device) ? small::far_room(*far_).first.bytes() : 0);
}

bool SmallBatch::gains_from_gpu() const {
  return Crossovers().stack_of_decompositions(model_.rows(), model_.columns(), count_) &&
         small::bytes_for(model_) <= on_any_gpu;
}

SmallTask SmallBatch::task_for(Job& job, const Piece& piece) const {
  SmallTask task = model_;
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (const Slot& slot = inputs_[k]; slot.array != nullptr)
      task.in[k] = turned(within_reach(job, piece.all(*slot.array)).stack(), slot);
    if (const Slot& slot = outputs_[k]; slot.array != nullptr) {
      const Array given = piece.all(*slot.array);
      const Array near = writes_early_
                             ? room_like(job, given, job.gpu())
                             : within_reach(job, given, task.other_half == UpperHalf::kept);
      job.before_writing(near.extent());
      task.out[k] = turned(near.stack(), slot);
    }
  }
  if (lies_far_on(job.device())) {
    Matrix room = small::far_room(*far_).first;
    room.data = job.allocate(piece.count() * room.bytes()).get();
    small::far_room(task) = {room, piece.count(), room.bytes()};
  }
  // A substitution's x and its factors may each be doubted.
  task.doubts = make_doubts(job, 2 * piece.count());
  return task;
}

void SmallBatch::write(Job& job, const SmallTask& task, const Piece& piece, int64_t begin,
                       int64_t end) const {
  for (size_t k = 0; k < outputs_.size(); ++k) {
    if (const Slot& slot = outputs_[k]; slot.array != nullptr) {
      transfer(job, Array::of(turned(task.out[k], slot).range(begin, end), job.gpu()),
               piece.range(begin, end).all(*slot.array));
    }
  }
}

void SmallBatch::operator()(Job& job, const Piece& piece) const {
  const SmallTask task = task_for(job, piece);
  job.queue().work_on_small(task);
  piece.deliver_listed(job, fetch_places(job, task.doubts),
                       [&](int64_t begin, int64_t end) { write(job, task, piece, begin, end); });
}

bool SmallBatch::serves_alone(Job& job, const Piece& at, const Stack& last_output) const {
  // A lone matrix's outputs may overlap its inputs anyhow, and must outlast a fault untouched.
  if (!lone_ || !job.on_cpu() || !job.task().exposed_inputs.empty() || model_.rows() > 16 ||
      model_.in[1].first.columns > SmallTask::most_sides || !job.device().takes(model_)) {
    return false;
  }
  SmallTask task = task_for(job, at);
  if (SmallTask::has(last_output)) task.out.back() = last_output;
  job.queue().work_on_small(task);
  if (*task.doubts.length > 0) return false;
  write(job, task, at, 0, 1);
  return true;
}

SmallTask reading_as_asked(const Call& call, SmallWork work) {
  return {.work = work,
          .upper = call.half(Half::lower) == Half::upper,
          .other_half = !call.symmetry()                         ? UpperHalf::copied
                        : call.symmetry() == Symmetry::symmetric ? UpperHalf::mirrored
                                                                 : UpperHalf::adjoint};
}

}  // namespace towline

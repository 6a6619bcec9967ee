#include "core/frame/walk.hpp"

#include <thread>

#include "core/linalg/scaling.hpp"
#include "core/platform/workers.hpp"

namespace towline {
namespace {

const std::optional<Array> no_status;

struct Whole {
  Progress& progress;
  std::thread::id caller;
  int64_t count;
  std::atomic<int64_t> finished{0};
  std::atomic<bool> stopped{false};
};

int32_t relay(double /*fraction*/, void* data) {
  auto& whole = *static_cast<Whole*>(data);
  if (std::this_thread::get_id() == whole.caller) {
    whole.progress.report(static_cast<double>(whole.finished) / static_cast<double>(whole.count));
  }
  return whole.stopped ? 1 : 0;
}

// Calls body(part, index) for each piece, on at most `lanes` threads. Each `part` stands for the
// task: it has a share of the threads, an outcome of its own, and progress that counts towards the
// whole. A failure or a cancellation stops the others at their next report.
void run_pieces(Task& task, int lanes, int64_t count, FunctionRef<void(Task&, int64_t)> body) {
  lanes = static_cast<int>(std::clamp<int64_t>(std::min<int64_t>(lanes, count), 1, task.threads()));
  Whole whole{task.progress, std::this_thread::get_id(), count};
  Task model = task;
  model.outcome = {};
  model.writes_to_inputs = 0;
  model.thread_share = task.threads() / lanes;
  model.progress = task.progress.wanted() ? Progress(relay, &whole) : Progress();
  // The first failure is the cause of any others.
  std::exception_ptr failure;
  platform::parallel_for(lanes, count, [&](int64_t index) {
    if (whole.stopped) return;
    std::optional<Task> part;
    try {
      part = model;
      part->progress.report(0);
      body(*part, index);
      ++whole.finished;
    } catch (...) {
      if (!whole.stopped.exchange(true)) failure = std::current_exception();
    }
    if (part) std::atomic_ref(task.writes_to_inputs) += part->writes_to_inputs;
  });
  if (failure) std::rethrow_exception(failure);
}

Sweep sweep_of(const Array& shape, std::span<const Operand> operands) {
  std::vector<Track> tracks;
  tracks.reserve(operands.size() + 1);
  for (const Operand& each : operands)
    tracks.push_back(Track::of(each.used, shape.rank, each.core));
  tracks.push_back(Track::of(shape.packed_at(nullptr), shape.rank));
  return Sweep::over(shape, tracks);
}

struct Cut {
  int lanes;
  int64_t most;  // members in a piece
};

// A desktop card may drive a display, which ends a launch after 2 s. This much takes the slowest of
// them about 0.3 s in an SVD, by estimate.
int64_t most_in_launch(const Batch& batch, const Device& gpu) {
  if (batch.task == nullptr || gpu.traits().single_to_double_speed <= 4) return batch.most;
  const Matrix& a = batch.task->in[0].first;
  const int64_t each = a.rows * (a.columns + batch.task->in[1].first.columns) *
                       (std::min(a.rows, a.columns) + 32) * (is_complex(a.type) ? 4 : 1);
  constexpr int64_t filling = 256;
  return std::min(batch.most, std::max((int64_t{1} << 30) / each, filling));
}

Cut cut_for(const Batch& batch, const Job& job, const Sweep& sweep, int lanes, int64_t bytes,
            int64_t moved) {
  if (job.on_cpu()) {
    // Pieces that stay in the cache, and are worth waking a thread for.
    const int64_t most = divide_up(256 << 10, bytes);
    return {lanes, std::min(most > 8 ? round_up(most, 8) : most, batch.most)};
  }
  const int64_t most = most_in_launch(batch, job.device());
  if (moved == 0 && sweep.rank == 1 && sweep.shape[0] <= most) lanes = 1;
  const int64_t needed = std::max<int64_t>(moved + batch.workspace(job.device()), 1);
  const int64_t usual = int64_t{lanes > 1 ? 96 : 1024} << 20;
  int64_t room = job.task().room(std::min(usual / needed, sweep.shape[0]) * needed * lanes);
  constexpr int64_t worth_asking = 32 << 20;
  if (room > worth_asking) room = std::min(room, job.room(room));
  return {lanes, std::min(room / lanes / needed, most)};
}

}  // namespace

void Walk::run(Job& job, std::span<DeviceState* const> devices) {
  Sweep sweep = sweep_of(shape, operands);
  const auto is_shared = [&](int axis) {
    if (!routes.sharing || sweep.shape[axis] < routes.sharing->least) return false;
    const auto input = std::ranges::find(operands, &routes.sharing->input, &Operand::given);
    return sweep.tracks[input - operands.begin()].strides[axis] == 0;
  };
  for (int axis = 1; axis < sweep.rank; ++axis) {
    const auto merit = [&](int k) { return std::pair(is_shared(k), sweep.shape[k]); };
    if (merit(axis) > merit(0)) sweep.bring_forward(axis);
  }

  int64_t bytes = 1;
  int64_t moved = 0;
  for (size_t k = 0; k < operands.size(); ++k) {
    const Array& used = operands[k].used;
    const int64_t own = used.last(operands[k].core).bytes();
    bytes += own;
    // A small operand that the members share is not worth counting.
    const bool is_repeated =
        sweep.tracks[k].strides[0] == 0 && sweep.shape[0] >= 64 && own <= 1 << 20;
    moved += is_repeated || is_within_reach(job, used) ? 0 : own;
  }
  const auto takes_small = [&](const DeviceState* each) {
    return routes.small->suits(each->device());
  };
  const std::optional<Batch>& batch =
      routes.small && std::ranges::all_of(devices, takes_small) ? routes.small : routes.batch;
  // One piece goes up while another is worked on and a third comes down.
  constexpr int each_gpu = 3;
  const int lanes = job.on_cpu() ? job.threads() : each_gpu * static_cast<int>(devices.size());
  // With its workspace, a member takes up to four times its bytes. A large one fills a GPU alone.
  Cut cut{
      static_cast<int>(std::clamp<int64_t>(job.task().room(int64_t{4} << 30) / 4 / bytes,
                                           std::min<int64_t>(std::ssize(devices), lanes), lanes)),
      std::max<int64_t>(std::min((64 << 10) / bytes, sweep.count() / lanes), 1)};
  const Work* together = nullptr;
  if (is_shared(0)) {
    together = &routes.sharing->work;
    cut.most = sweep.shape[0];
  } else if (batch) {
    if (const Cut fitting = cut_for(*batch, job, sweep, lanes, bytes, moved); fitting.most > 0) {
      together = &batch->work;
      cut = fitting;
      job.outcome().method = batch->method;
    }
  }

  const int64_t most = std::min(cut.most, sweep.shape[0]);
  run_pieces(job.task(), cut.lanes, sweep.count_pieces(most), [&](Task& part, int64_t index) {
    const Sweep run = sweep.piece(most, index);
    const Piece piece(*this, &run);
    Job own(part, *devices[index % devices.size()]);
    for (int64_t i = 0; i < (together != nullptr ? 1 : piece.count()); ++i) {
      const Piece one = piece.member(i);
      part.outcome = {};
      if (together != nullptr) {
        (*together)(own, piece);
      } else {
        one.attempt(own, [&] { one.in_enough_precision(own, routes.each); });
      }
      own.collect();
      // The report tells of the first member.
      if (index + i > 0) continue;
      if (*part.outcome.method != '\0') job.outcome().method = part.outcome.method;
      job.outcome().lean = part.outcome.lean;
      if (*part.outcome.device != '\0') job.outcome().device = part.outcome.device;
      if (!part.outcome.reason.empty()) job.outcome().explain(part.outcome.reason);
    }
  });
}

int64_t Piece::index(int64_t member) const {
  if (run_ == nullptr) return 0;
  const Track& track = run_->tracks.back();
  return (track.start + (first_ + member) * track.strides[0]) / size_of(walk_->shape.type);
}

Piece Piece::range(int64_t begin, int64_t end) const {
  Piece part = *this;
  part.first_ += begin;
  part.count_ = end - begin;
  return part;
}

size_t Piece::track_of(const Array& whole) const {
  const auto operand = std::ranges::find(operands_, &whole, &Operand::given);
  if (operand == operands_.end()) fail(TOW_ERROR_INTERNAL, whole.name, " is not an operand");
  return operand - operands_.begin();
}

Array Piece::operator[](const Array& whole) const {
  const size_t k = track_of(whole);
  Array part = operands_[k].used.last(operands_[k].core);
  if (run_ == nullptr) return part;
  part.data = Track::address(run_->tracks[k].start + first_ * run_->tracks[k].strides[0]);
  return part;
}

const std::byte* Piece::address(const Array& whole, int64_t member) const {
  const Track& track = given_run_->tracks[track_of(whole)];
  return Track::address(track.start + (first_ + member) * track.strides[0]);
}

Array Piece::all(const Array& whole) const {
  const Array first = (*this)[whole];
  const int64_t stride = run_ != nullptr ? run_->tracks[track_of(whole)].strides[0] : 0;
  return Array::of({first.matrix(), count_, stride}, first.gpu);
}

Placed Piece::columns(const Array& whole) const {
  Placed first = place_of((*this)[whole]);
  first.view.columns = count_;
  if (count_ > 1) first.view.column_stride = all(whole).strides[0];
  return first;
}

void Piece::in_enough_precision(Job& job, Work work) const {
  try {
    return work(job, *this);
  } catch (const NeedsDouble&) {
    job.finish();
  }
  job.outcome().explain("single precision was not enough, so the work was done in double");
  // The copies are on the host, and leave the device's memory to the work.
  Job host(job.task(), on_host);
  std::vector<Operand> operands(operands_.begin(), operands_.end());
  const auto is_single = [](const Array& a) { return is_floating(a.type) && !is_double(a.type); };
  for (Operand& each : operands) {
    const Array own = each.used = (*this)[*each.given];
    if (!is_single(own)) continue;
    const Type wide = double_of(own.type);
    each.used = Array::contiguous(host.allocate(2 * own.bytes()).get(), wide, own.rank,
                                  own.shape.data(), TOW_COLUMN_MAJOR);
    each.used.name = own.name;
    if (!each.written) convert(job, place_of(own), place_of(each.used));
  }
  Walk wider{walk_->shape, operands, walk_->routes, {walk_->shape, no_status}};
  work(job, Piece(wider, nullptr));
  for (const Operand& each : operands) {
    if (!each.written || !is_single(*each.given)) continue;
    convert(job, place_of(each.used), place_of((*this)[*each.given]));
  }
}

bool Piece::attempt(Job& job, FunctionRef<void()> work) const {
  const auto record = [&](tow_status code, const char* message) {
    for (int64_t i = 0; i < count_; ++i) walk_->verdicts.add(index(i), code, message);
  };
  job.outcome().warning = TOW_OK;
  try {
    work();
    if (job.outcome().warning != TOW_OK)
      record(job.outcome().warning, job.outcome().message.c_str());
    return true;
  } catch (const Error& error) {
    constexpr std::array faults{TOW_ERROR_NOT_FINITE, TOW_ERROR_SINGULAR, TOW_ERROR_OVERFLOW,
                                TOW_ERROR_NOT_POSITIVE_DEFINITE, TOW_ERROR_NO_CONVERGENCE};
    if (std::ranges::count(faults, error.status()) == 0) throw;
    record(error.status(), error.what());
  }
  alignas(16) std::array<std::byte, 16> nan{};
  nan.fill(std::byte{0xFF});
  const auto spoil = [&](const Array& x) {
    transfer(job, Array{.data = nan.data(), .type = x.type, .rank = x.rank, .shape = x.shape}, x);
  };
  for (const Operand& each : operands_) {
    if (!each.written) continue;
    const Array x = all(*each.given);
    if (!each.partly) spoil(x);
    const Stack lower = each.partly == Half::upper ? x.stack().transposed() : x.stack();
    for (int64_t j = 0; each.partly && j < lower.first.columns; ++j) {
      spoil(Array::of(lower.block(j, j, lower.first.rows - j, 1), x.gpu));
    }
  }
  return false;
}

void Piece::deliver(Job& job, FunctionRef<bool(int64_t)> is_doubted,
                    FunctionRef<void(int64_t, int64_t)> write) const {
  std::vector<int64_t> doubted;
  for (int64_t i = 0; i < count_; ++i) {
    if (is_doubted(i)) doubted.push_back(i);
  }
  deliver_listed(job, doubted, write);
}

void Piece::deliver_listed(Job& job, std::span<const int64_t> doubted,
                           FunctionRef<void(int64_t, int64_t)> write) const {
  int64_t begin = 0;
  for (const int64_t end : doubted.first(job.task().exposed_inputs.empty() ? 0 : doubted.size())) {
    if (end > begin) write(begin, end);
    begin = end + 1;
  }
  if (begin < count_) write(begin, count_);
  if (!doubted.empty()) redo(job, doubted);
}

void Piece::redo(Job& job, std::span<const int64_t> members) const {
  // Waiting for one member's transfer takes as long as moving this much more. So where many are in
  // doubt, an operand on a GPU goes to the host whole.
  constexpr int64_t bytes_for_a_wait = 128 << 10;
  std::vector<Operand> operands(operands_.begin(), operands_.end());
  Sweep run = *run_;
  Piece near = *this;
  near.operands_ = operands;
  near.run_ = &run;
  for (size_t k = 0; k < operands.size(); ++k) {
    const Array whole = all(*operands[k].given);
    if (whole.gpu == on_host || whole.bytes() > std::ssize(members) * bytes_for_a_wait) continue;
    const Array copy = working_copy(job, whole, on_host);
    Array& used = operands[k].used;
    used.gpu = on_host;
    std::copy_n(&copy.strides[1], operands[k].core,
                used.strides.begin() + used.rank - operands[k].core);
    run.tracks[k] = Track::of(copy, 1, 2);
    run.tracks[k].start -= first_ * run.tracks[k].strides[0];
  }
  job.finish();
  run_pieces(job.task(), job.threads(), std::ssize(members), [&](Task& part, int64_t k) {
    Job host(part, on_host);
    const Piece one = near.member(members[k]);
    one.attempt(host, [&] { one.in_enough_precision(host, walk_->routes.each); });
  });
  for (const Operand& each : operands_) {
    if (each.written) transfer(job, near.all(*each.given), all(*each.given));
  }
}

}  // namespace towline

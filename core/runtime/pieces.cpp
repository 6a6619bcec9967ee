#include "core/runtime/pieces.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "core/platform/workers.hpp"

namespace towline {
namespace {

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

}  // namespace

std::vector<Station*> stations_for_pieces(const Job& job, bool may_spread) {
  const DeviceRequest request = job.call().device();
  if (!may_spread || job.gpu() == on_host || request.gpus.size() < 2) return {&job.station()};
  std::vector<Station*> stations;
  stations.reserve(request.gpus.size());
  for (const int gpu : request.gpus) stations.push_back(&Station::gpu(gpu));
  job.call().outcome.explain("the systems were shared among " + request.spelling());
  return stations;
}

int lanes_for(const Job& job, int64_t stations) {
  return job.gpu() == on_host ? job.threads() : 3 * static_cast<int>(stations);
}

int lanes_for_large(const Job& job, int64_t stations, int64_t bytes) {
  // With its workspace, a solve takes up to four times its matrix.
  const int64_t fitting = job.call().room(int64_t{4} << 30) / 4 / std::max<int64_t>(bytes, 1);
  return static_cast<int>(std::clamp<int64_t>(fitting, stations, lanes_for(job, stations)));
}

void run_pieces(Call& call, int lanes, int64_t count, FunctionRef<void(Call&, int64_t)> body) {
  lanes = static_cast<int>(std::clamp<int64_t>(std::min<int64_t>(lanes, count), 1, call.threads()));
  Whole whole{call.progress, std::this_thread::get_id(), count};
  Call model = call;
  model.outcome = {};
  model.status.reset();
  model.thread_share = call.threads() / lanes;
  model.progress = call.progress.wanted() ? Progress(relay, &whole) : Progress();
  // The first failure is the cause of any others.
  std::exception_ptr failure;
  platform::parallel_for(lanes, count, [&](int64_t index) {
    if (whole.stopped) return;
    std::optional<Call> part;
    try {
      part = model;
      part->progress.report(0);
      body(*part, index);
      ++whole.finished;
    } catch (...) {
      if (!whole.stopped.exchange(true)) failure = std::current_exception();
    }
    if (part && part->input_spent) std::atomic_ref(call.input_spent) = true;
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace towline

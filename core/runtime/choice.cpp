#include "core/runtime/choice.hpp"

#include <algorithm>

namespace towline {
namespace {

using Kind = DeviceRequest::Kind;

bool blames_the_device(const Error& error) {
  return error.status() == TOW_ERROR_DEVICE || error.status() == TOW_ERROR_DEVICE_LOST ||
         error.status() == TOW_ERROR_OUT_OF_MEMORY;
}

void wait_for_producers(const Call& call, std::initializer_list<const Array*> arrays) {
  int waited = on_host;
  for (const Array* const array : arrays) {
    if (array->gpu == on_host || array->gpu == waited) continue;
    waited = array->gpu;
    Device& device = driver().open(array->gpu);
    const Binding binding(device);
    device.wait_for(call.stream);
  }
}

}  // namespace

Station& choose_gpu(const Call& call, int resident) {
  const std::vector<int> allowed = call.device().gpus;
  if (allowed.empty()) {
    return Station::gpu(resident != on_host ? resident : gpu_for_this_rank(driver().count()));
  }
  for (const int gpu : allowed) {
    if (gpu >= driver().count()) driver().open(gpu);  // which explains that there is none
  }
  return Station::gpu(std::ranges::count(allowed, resident) > 0 ? resident : allowed.front());
}

Station* gpu_for_pinning(const Call& call) {
  if (call.device().kind == Kind::cpu) return nullptr;
  try {
    return &choose_gpu(call);
  } catch (const Error& error) {
    if (!blames_the_device(error)) throw;
    return nullptr;
  }
}

void run_on(Station& station, Call& call, std::initializer_list<const Array*> arrays,
            FunctionRef<void(Job&)> work) {
  call.outcome.device = station.device().traits().name.c_str();
  call.progress.report(0);
  wait_for_producers(call, arrays);
  try {
    Job job(call, station);
    work(job);
    // Work that finished and then wrote over its input must meet no further chance to fail.
    if (!job.finished()) job.finish();
  } catch (const Error& error) {
    if (error.status() == TOW_ERROR_OUT_OF_MEMORY) station.pool().trim();
    throw;
  }
}

void run_on_best_device(Call& call, std::initializer_list<const Array*> arrays, bool large,
                        FunctionRef<void(Job&)> work) {
  int resident = on_host;
  for (const Array* const array : arrays) {
    if (resident == on_host) resident = array->gpu;
  }
  const Kind kind = call.device().kind;
  if (kind == Kind::cuda) {
    call.outcome.reason = "cuda was asked for";
    return run_on(choose_gpu(call, resident), call, arrays, work);
  }
  if (kind == Kind::cpu) {
    call.outcome.reason = "cpu was asked for";
  } else if (!large && resident == on_host) {
    call.outcome.reason = "the problem is too small to gain from a GPU";
  } else {
    call.outcome.reason = resident != on_host ? "the arrays are on the GPU"
                                              : "the problem is large enough for the GPU";
    try {
      return run_on(choose_gpu(call, resident), call, arrays, work);
    } catch (const Error& error) {
      if (!blames_the_device(error) || call.input_spent) throw;
      call.outcome = {};
      call.outcome.reason = text("the GPU could not be used: ", error.what());
    }
  }
  run_on(Station::cpu(), call, arrays, work);
}

}  // namespace towline

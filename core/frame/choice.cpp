#include "core/frame/choice.hpp"

#include "core/frame/slow_doubles.hpp"

namespace towline {
namespace {

bool is_too_slow(const DeviceState& gpu, const Call& call, const char* method, Arrays arrays) {
  if (*method == '\0' || !is_double(arrays[0]->type) ||
      gpu.device().traits().single_to_double_speed <= 4) {
    return false;
  }
  const Array& second = arrays.size() > 1 && arrays[1] != nullptr ? *arrays[1] : *arrays[0];
  return host_beats_slow_doubles({driver().describe(gpu.gpu()).multiprocessors, call.threads()},
                                 method, *arrays[0], second);
}

}  // namespace

int resident_gpu(Arrays arrays) {
  for (const Array* const array : arrays) {
    if (array != nullptr && array->gpu != on_host) return array->gpu;
  }
  return on_host;
}

void run_on(DeviceState& state, Call& call, Arrays arrays, FunctionRef<void(Job&)> work) {
  call.outcome.device = state.device().traits().name.c_str();
  call.progress.report(0);
  int waited = on_host;
  for (const Array* const array : arrays) {
    if (array == nullptr || array->gpu == on_host || array->gpu == waited) continue;
    Device& device = driver().open(waited = array->gpu);
    const Binding binding(device);
    device.wait_for(call.stream);
  }
  try {
    Job job(call, state);
    work(job);
    // Work that finished and then wrote over its input must meet no further chance to fail.
    if (!job.finished()) job.finish();
  } catch (const Error& error) {
    if (error.status() == TOW_ERROR_OUT_OF_MEMORY) state.pool().trim();
    throw;
  }
}

void run_on_best_device(Call& call, Arrays arrays, bool gains, FunctionRef<void(Job&)> work,
                        const char* method) {
  using Kind = DeviceRequest::Kind;
  const int resident = resident_gpu(arrays);
  const Kind kind = call.device().kind;
  if (kind == Kind::cuda) {
    call.outcome.reason = "cuda was asked for";
    return run_on(call.gpu(resident), call, arrays, work);
  }
  if (kind == Kind::cpu) {
    call.outcome.reason = "cpu was asked for";
  } else if (!gains && resident == on_host) {
    call.outcome.reason = "the problem is too small to gain from a GPU";
  } else {
    call.outcome.reason = resident != on_host ? "the arrays are on the GPU"
                                              : "the problem is large enough for the GPU";
    try {
      DeviceState& gpu = call.gpu(resident);
      if (resident != on_host || !is_too_slow(gpu, call, method, arrays))
        return run_on(gpu, call, arrays, work);
      call.outcome.reason = "the GPU is slow in double precision";
    } catch (const Error& error) {
      if (!error.blames_the_device() || call.writes_to_inputs > 0) throw;
      call.outcome = {};
      call.outcome.reason = text("the GPU could not be used: ", error.what());
    }
  }
  run_on(DeviceState::on(on_host), call, arrays, work);
}

}  // namespace towline

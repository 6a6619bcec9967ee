#include "nvidia.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "failure.hpp"
#include "towline_addon.h"

namespace towline::mpi {
namespace {

constexpr const char* file = "libcusolverMp.so.0";
constexpr const char* cure = "pip install \"nvidia-cusolvermp-cu13>=0.8\"";

void* open_library() {
  if (void* const loaded = dlopen(file, RTLD_NOW | RTLD_NOLOAD)) return loaded;
  std::string places;
  std::string problems;
  for (int32_t index = 0; const char* const found = tow_addon_library_folder(index); ++index) {
    const std::string folder = found;
    places += text(index == 0 ? "" : ", ", folder.empty() ? "the loader's path" : folder);
    const std::string path = folder.empty() ? file : text(folder, "/", file);
    if (!folder.empty() && access(path.c_str(), F_OK) != 0) continue;
    if (void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    const std::string problem = dlerror();
    if (!problem.starts_with(file)) problems += text("; ", problem);
  }
  fail(TOW_ERROR_DEVICE, "cuda: ", problems.empty() ? "" : "a working ", file,
       " was not found (looked in ", places, problems, "); install it with: ", cure);
}

template <class Function>
void bind(void* library, const char* name, Function*& function) {
  // The search goes on into the libraries that this one needs, so it finds the copies that it uses.
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr) {
    fail(TOW_ERROR_DEVICE, "cuda: ", file, " is stale: it lacks ", name,
         "; replace it with: ", cure);
  }
}

}  // namespace

Nvidia open_nvidia() {
  void* const library = open_library();
  Nvidia api{};
#define BIND(name) bind(library, #name, api.name)
  BIND(cuDeviceGet);
  BIND(cuDeviceGetUuid_v2);
  BIND(cuDevicePrimaryCtxRetain);
  BIND(cuDevicePrimaryCtxRelease_v2);
  BIND(cuCtxPushCurrent_v2);
  BIND(cuCtxPopCurrent_v2);
  BIND(cudaGetErrorString);
  BIND(cudaStreamCreate);
  BIND(cudaStreamSynchronize);
  BIND(cudaStreamDestroy);
  BIND(cudaMemsetAsync);
  BIND(cudaMemcpyAsync);
  BIND(cudaMemcpy2DAsync);
  BIND(ncclGetErrorString);
  BIND(ncclGetUniqueId);
  BIND(ncclCommInitRank);
  BIND(ncclCommDestroy);
  BIND(ncclCommAbort);
  BIND(cusolverMpCreate);
  BIND(cusolverMpDestroy);
  BIND(cusolverMpGetVersion);
  BIND(cusolverMpCreateDeviceGrid);
  BIND(cusolverMpDestroyGrid);
  BIND(cusolverMpCreateMatrixDesc);
  BIND(cusolverMpDestroyMatrixDesc);
  BIND(cusolverMpGetrf_bufferSize);
  BIND(cusolverMpGetrf);
  BIND(cusolverMpGetrs_bufferSize);
  BIND(cusolverMpGetrs);
#undef BIND
  return api;
}

}  // namespace towline::mpi

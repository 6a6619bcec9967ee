#include "core/backend/cuda/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <future>

#include "core/backend/cuda/api.hpp"
#include "core/formula/signature.hpp"

namespace towline::cuda {
namespace {

#define TOWLINE_NVRTC_FUNCTIONS(each) \
  each(nvrtcAddNameExpression);       \
  each(nvrtcCompileProgram);          \
  each(nvrtcCreateProgram);           \
  each(nvrtcDestroyProgram);          \
  each(nvrtcGetCUBIN);                \
  each(nvrtcGetCUBINSize);            \
  each(nvrtcGetErrorString);          \
  each(nvrtcGetLoweredName);          \
  each(nvrtcGetNumSupportedArchs);    \
  each(nvrtcGetPTX);                  \
  each(nvrtcGetPTXSize);              \
  each(nvrtcGetProgramLog);           \
  each(nvrtcGetProgramLogSize);       \
  each(nvrtcGetSupportedArchs);       \
  each(nvrtcVersion)

struct Nvrtc {
  Nvrtc()
      : found(find_library(Nvidia::nvrtc, [this](const platform::Library& library) {
          const char* missing = nullptr;
          TOWLINE_NVRTC_FUNCTIONS(TOWLINE_FIND_FUNCTION);
          return missing;
        })) {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    has_cache = major > 12 || minor >= 9;
    // It opens this by name, which finds a copy outside the loader's path only if that is loaded.
    const std::string builtins = on_windows ? text("nvrtc-builtins64_", major, minor, ".dll")
                                            : text("libnvrtc-builtins.so.", major, ".", minor);
    std::string problem;
    platform::Library::open(text(parent_folder(found.path), "/", builtins), problem);
  }

  void check(nvrtcResult status) const {
    if (status == NVRTC_SUCCESS) return;
    fail(status == NVRTC_ERROR_OUT_OF_MEMORY ? TOW_ERROR_OUT_OF_MEMORY : TOW_ERROR_DEVICE,
         "cuda: ", found.path, " failed with ", nvrtcGetErrorString(status));
  }

  std::string target_for(int capability) const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check(nvrtcGetSupportedArchs(known.data()));
    std::erase_if(known, [=](int target) { return target > capability; });
    const int best = known.empty() ? capability : std::ranges::max(known);
    return text(best == capability ? "-arch=sm_" : "-arch=compute_", best);
  }

  TOWLINE_NVRTC_FUNCTIONS(TOWLINE_DECLARE_FUNCTION);
  Found found;
  bool has_cache = false;
};

// An instance's symbol spells out a function's type, even if the function is extern "C".
constexpr const char* probe_header = "template <class> __global__ void towline_probe() {}\n";
constexpr const char* probe_header_name = "towline_probe.h";

std::string parameters_in(const std::string& probe_symbol) {
  const std::string name = formula::demangle(probe_symbol).value_or(formula::Declaration{}).name;
  constexpr std::string_view start = "towline_probe<void (*)(";
  if (!name.starts_with(start)) {
    fail(TOW_ERROR_COMPILE, "the name is not that of a __global__ function");
  }
  return name.substr(start.size(), name.rfind(')') - start.size());
}

std::vector<std::string> flags_for(const Nvrtc& nvrtc, const Compilation& compilation) {
  std::vector<std::string> flags = compilation.flags;
  const auto names_target = [](const std::string& flag) {
    return flag.starts_with("-arch") || flag.starts_with("--gpu-architecture");
  };
  if (std::ranges::none_of(flags, names_target)) {
    flags.push_back(nvrtc.target_for(compilation.capability));
  }
  // NVRTC's own cache would start the driver.
  if (nvrtc.has_cache) flags.emplace_back("--no-cache");
  if (compilation.kernel.empty()) return flags;
  flags.emplace_back("--pre-include=").append(probe_header_name);
  std::string beside = parent_folder(parent_folder(nvrtc.found.path));
  // CUDA 13's DLLs lie in a folder below bin.
  if (on_windows && nvrtc.found.release > 12) beside = parent_folder(beside);
  for (const char* const root :
       {beside.c_str(), platform::environment("CUDA_HOME"), platform::environment("CUDA_PATH"),
        on_windows ? nullptr : "/usr/local/cuda"}) {
    for (const char* const below : {"/include", "/include/cccl"}) {
      if (root != nullptr && platform::file_exists(text(root, below)))
        flags.push_back(text("-I", platform::path_for_c(text(root, below))));
    }
  }
  return flags;
}

Compiled compile_here(const Nvrtc& nvrtc, const Compilation& compilation) {
  nvrtcProgram program = nullptr;
  nvrtc.check(nvrtc.nvrtcCreateProgram(&program, compilation.source.c_str(), "kernel.cu", 1,
                                       &probe_header, &probe_header_name));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, nvrtc.nvrtcDestroyProgram);
  const std::string probe = text("towline_probe<decltype(&", compilation.kernel, ")>");
  if (!compilation.kernel.empty()) {
    nvrtc.check(nvrtc.nvrtcAddNameExpression(program, compilation.kernel.c_str()));
    nvrtc.check(nvrtc.nvrtcAddNameExpression(program, probe.c_str()));
  }
  const std::vector<std::string> flags = flags_for(nvrtc, compilation);
  std::vector<const char*> words(flags.size());
  std::ranges::transform(flags, words.begin(),
                         [](const std::string& flag) { return flag.c_str(); });
  const nvrtcResult status =
      nvrtc.nvrtcCompileProgram(program, to_int(std::ssize(words)), words.data());

  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    nvrtc.check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) nvrtc.check(get(program, bytes.data()));
    return bytes;
  };
  Compiled compiled;
  compiled.log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
  std::erase(compiled.log, '\0');
  if (status == NVRTC_ERROR_COMPILATION || status == NVRTC_ERROR_INVALID_OPTION) return compiled;
  nvrtc.check(status);
  compiled.image = fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
  if (compiled.image.empty()) compiled.image = fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
  if (compilation.kernel.empty()) return compiled;
  const char* symbol = nullptr;
  nvrtc.check(nvrtc.nvrtcGetLoweredName(program, compilation.kernel.c_str(), &symbol));
  compiled.symbol = symbol;
  nvrtc.check(nvrtc.nvrtcGetLoweredName(program, probe.c_str(), &symbol));
  compiled.parameters = parameters_in(symbol);
  return compiled;
}

}  // namespace

const Found& find_nvrtc() { return table_of<Nvrtc>().found; }

// On a thread of its own, because the compiler needs more stack than a caller's thread may have.
Compiled compile(const Compilation& compilation) {
  static constinit std::atomic_flag compiled_before;
  const Nvrtc& nvrtc = table_of<Nvrtc>();
  const auto task = std::make_shared<std::packaged_task<Compiled()>>([&] {
    const platform::ForkDelay delay;
    return compile_here(nvrtc, compilation);
  });
  std::future<Compiled> result = task->get_future();
  if (!platform::start_thread([task] { (*task)(); })) (*task)();
  result.wait();
  if (!compiled_before.test_and_set()) close_driver_first_at_exit();
  return result.get();
}

}  // namespace towline::cuda

#include "core/backend/cuda/libraries.hpp"

#include <algorithm>
#include <vector>

#include "core/backend/cuda/api.hpp"

namespace towline::cuda {
namespace {

using platform::Library;

constinit std::atomic<int> settled_release{0};

// The library's file, after those that it needs.
std::vector<std::string> files_of(Nvidia library, int release) {
  const auto file = [](const char* stem, int version) {
    return on_windows ? text(stem, "64_", version, ".dll") : text("lib", stem, ".so.", version);
  };
  if (library == Nvidia::nvrtc) {
    return {on_windows ? text("nvrtc64_", release, "0_0.dll") : file("nvrtc", release)};
  }
  if (library == Nvidia::cublas) return {file("cublasLt", release), file("cublas", release)};
  return {on_windows ? text("nvJitLink_", release, "0_0.dll") : file("nvJitLink", release),
          file("cublasLt", release), file("cublas", release), file("cusparse", 12),
          file("cusolver", release - 1)};
}

// Where to look. The tests hide every place, to see what the driver alone can do.
std::vector<std::string> folders() {
  if (platform::environment("TOWLINE_TEST_HIDE_LIBRARIES") != nullptr) return {};
  return platform::library_folders();
}

bool holds(const std::string& folder, const std::string& name) {
  return !folder.empty() && platform::file_exists(text(folder, "/", name));
}

// Only the loader's own path cannot be searched without loading.
bool is_present(Nvidia library, int release) {
  const std::vector<std::string> places = folders();
  const std::string name = files_of(library, release).back();
  std::string problem;
  return !places.empty() &&
         (std::ranges::any_of(places, [&](const auto& folder) { return holds(folder, name); }) ||
          Library::open(name, problem));
}

// From the library's own folder. Left to the loader, a stale copy on LD_LIBRARY_PATH would come
// first, and Windows would not find those of CUDA 12's wheels, which each have a folder.
void open_companion(const std::string& name, const std::string& beside) {
  if (Library::loaded(name.c_str())) return;
  std::string problem;
  if (Library::open(text(beside, "/", name), problem)) return;
  // Both releases have a cuSPARSE of one name, so it must be of the same installation.
  const std::string installation = parent_folder(parent_folder(beside));
  for (const std::string& folder : folders()) {
    if (parent_folder(parent_folder(folder)) == installation && holds(folder, name) &&
        Library::open(text(folder, "/", name), problem)) {
      return;
    }
  }
}

std::string cure_for(int release) {
  const Api* const driver = started_driver();
  std::string reason;
  if (driver != nullptr && driver->newest_release == 12) {
    reason = driver->version < 13000 ? " (CUDA 13's need driver 580)"
                                     : " (CUDA 13's need compute capability 7.5)";
  } else if (release == 12) {
    reason = " (the other libraries here are CUDA 12's)";
  }
  return text("install it with: pip install \"towline[cuda", release == 12 ? "12" : "",
              "]\", or install a CUDA ", release, " toolkit", reason,
              "; outside Python, set CUDA_HOME to the folder above its ",
              on_windows ? "bin" : "lib");
}

}  // namespace

std::string parent_folder(const std::string& path) {
  return path.substr(0, path.find_last_of(on_windows ? "/\\" : "/"));
}

int library_release() {
  if (const int release = settled_release; release != 0) return release;
  const Api* const driver = started_driver();
  if (driver != nullptr && driver->newest_release == 12) return settled_release = 12;
  for (const Nvidia library : {Nvidia::cublas, Nvidia::nvrtc}) {
    for (const int release : {13, 12}) {
      if (!is_present(library, release)) continue;
      int earlier = 0;
      const bool lost =
          driver != nullptr && !settled_release.compare_exchange_strong(earlier, release);
      return lost ? earlier : release;
    }
  }
  return 13;
}

Found find_library(Nvidia wanted, FunctionRef<const char*(const Library&)> bind) {
  Found found;
  found.release = library_release();
  std::vector<std::string> companions = files_of(wanted, found.release);
  const std::string name = companions.back();
  companions.pop_back();
  const auto pass_over = [&](const std::string& why) {
    if (found.passed_over.find(why) != std::string::npos) return;
    found.passed_over += text(found.passed_over.empty() ? "" : "; ", why);
  };
  const auto accept = [&](const Library& library) {
    if (!library) return false;
    found.path = library.path();
    const char* const missing = bind(library);
    if (missing != nullptr) pass_over(text(found.path, " is stale: it lacks ", missing));
    return missing == nullptr;
  };
  const std::vector<std::string> searched = folders();
  if (!searched.empty() && accept(Library::loaded(name.c_str()))) return found;

  std::string places;
  for (const std::string& folder : searched) {
    places += text(places.empty() ? "" : ", ", folder.empty() ? "the loader's path" : folder);
    if (!folder.empty()) {
      if (!holds(folder, name)) continue;
      for (const std::string& companion : companions) open_companion(companion, folder);
    }
    std::string problem;
    if (accept(Library::open(folder.empty() ? name : text(folder, "/", name), problem))) {
      return found;
    }
    if (!problem.empty() && !problem.starts_with(name)) pass_over(problem);
  }
  fail(TOW_ERROR_DEVICE, "cuda: ", found.passed_over.empty() ? "" : "a working ", name,
       " was not found (looked in ", places.empty() ? "no folder" : places,
       found.passed_over.empty() ? "" : "; ", found.passed_over, "); ", cure_for(found.release));
}

}  // namespace towline::cuda

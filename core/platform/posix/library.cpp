#include "core/platform/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "core/platform/process.hpp"

namespace towline::platform {
namespace {

std::string find_own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_own_folder), &info, reinterpret_cast<void**>(&map),
          RTLD_DL_LINKMAP);
  const bool is_program = map == nullptr || *map->l_name == '\0';
  const std::unique_ptr<char, decltype(&std::free)> resolved(
      realpath(is_program ? "/proc/self/exe" : map->l_name, nullptr), &std::free);
  const std::string path = resolved ? resolved.get() : "./";
  return path.substr(0, path.rfind('/'));
}

// At load, because the path may be relative and the program may change its folder.
[[gnu::constructor]] void remember_own_folder() { own_folder(); }

// Whether the process has any version of a library. A small solve asks this for each array, so a
// thread does not repeat its last search in vain until something new has been loaded.
bool is_mapped(std::string_view name) {
  struct Search {
    std::array<char, 64> stem{};
    unsigned long long loads = 0;
    bool operator==(const Search&) const = default;
  };
  thread_local Search in_vain;
  enum Verdict { go_on, found, known_absent };
  const auto visit = [](dl_phdr_info* info, size_t, void* data) -> int {
    Search& search = *static_cast<Search*>(data);
    search.loads = info->dlpi_adds;
    if (search == in_vain) return known_absent;
    const std::string_view path(info->dlpi_name);
    return path.substr(path.rfind('/') + 1).starts_with(search.stem.data()) ? found : go_on;
  };
  Search search;
  name.substr(0, name.find(".so") + 3).copy(search.stem.data(), search.stem.size() - 1);
  const ForkDelay delay;  // a child would find the loader's lock still held
  if (dl_iterate_phdr(visit, &search) == found) return true;
  in_vain = search;
  return false;
}

}  // namespace

Library Library::open(const std::string& path, std::string& problem) {
  const ForkDelay delay;  // a child's loader would stop at a library that is half loaded
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) problem = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is local
  return Library(handle);
}

Library Library::loaded(const char* name) {
  // RTLD_NOLOAD alone searches the disk for a library that is not loaded.
  if (!is_mapped(name)) return {};
  return Library(dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD));
}

std::string Library::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void* Library::symbol(const char* name) const { return dlsym(handle_, name); }

std::string path_for_c(const std::string& existing) { return existing; }

std::string library_file(const std::string& stem) { return "lib" + stem + ".so"; }

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  for (const char* const root :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), "/usr/local/cuda"}) {
    for (const char* const below : {"/lib64", "/lib"}) {
      if (root != nullptr) folders.push_back(std::string(root) + below);
    }
  }
  return folders;
}

const std::string& own_folder() {
  static const auto* const folder = new std::string(find_own_folder());
  return *folder;
}

}  // namespace towline::platform

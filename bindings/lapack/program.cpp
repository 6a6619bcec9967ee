#include "program.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <vector>

// Being named here makes the linker export a program's own handlers.
extern "C" [[gnu::weak]] void xerbla_(const char* routine, const int* position, size_t length);
extern "C" [[gnu::weak]] void cblas_xerbla(int position, const char* routine, const char* form,
                                           ...);

namespace towline::lapack {
namespace {

unsigned long long loads_so_far() {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<unsigned long long*>(result) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        if (*info->dlpi_name != '\0') {
          static_cast<std::vector<std::string>*>(result)->emplace_back(info->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

bool is_named(std::string_view path, std::string_view stem) {
  return path.substr(path.rfind('/') + 1).starts_with(stem);
}

constexpr std::string_view private_blas = "libtowline_blas.";

// The handle is never closed, so that the program's dlclose cannot take the function away.
bool adopt(const void* function, std::string_view name, bool for_towline) {
  Dl_info info{};
  if (function == nullptr || dladdr(function, &info) == 0) return false;
  // A drop-in would pass the call straight back, unless a library made this an alias of another
  // name.
  if (is_in_a_drop_in(function) && (info.dli_sname == nullptr || name == info.dli_sname))
    return false;
  return is_named(info.dli_fname, private_blas) == for_towline &&
         dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

struct Preference {
  std::string name;
  void* function;
  const Preference* next;
};
// The list only grows, so that a search needs no lock.
constinit std::atomic<const Preference*> preferences{nullptr};

void* preferred(const char* name) {
  for (const Preference* each = preferences; each != nullptr; each = each->next) {
    if (each->name == name) return each->function;
  }
  return nullptr;
}

void* search(const char* name, bool for_towline) {
  for (void* const next : {preferred(name), dlsym(RTLD_NEXT, name)}) {
    if (adopt(next, name, for_towline)) return next;
  }
  // RTLD_NEXT does not see what was opened with RTLD_LOCAL, as Python's modules are.
  for (const std::string& path : loaded_libraries()) {
    void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    void* const found = dlsym(library, name);
    const bool adopted = adopt(found, name, for_towline);
    dlclose(library);
    if (adopted) return found;
  }
  return nullptr;
}

bool lies_in_towline(uintptr_t address) {
  const auto visit = [](dl_phdr_info* info, size_t, void* data) -> int {
    if (!is_named(info->dlpi_name, private_blas) && !is_named(info->dlpi_name, "libtowline.so")) {
      return 0;
    }
    const uintptr_t offset = *static_cast<uintptr_t*>(data) - info->dlpi_addr;
    return std::any_of(info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum, [&](const auto& part) {
      return part.p_type == PT_LOAD && offset - part.p_vaddr < part.p_memsz;
    });
  };
  return dl_iterate_phdr(visit, &address) != 0;
}

}  // namespace

void* Symbol::find(const char* name, bool for_towline) {
  if (void* const address = known()) return address;
  const unsigned long long loads = loads_so_far();
  if (loads == searched_after_loads_) return nullptr;
  void* const found = search(name, for_towline);
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's message, which is not the
              // program's
  if (found != nullptr) {
    address_ = found;
  } else {
    searched_after_loads_ = loads;
  }
  return found;
}

void prefer(const std::string& name, void* function) {
  preferences = new Preference{name, function, preferences};
}

std::string library_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

bool is_in_a_drop_in(const void* address) {
  const std::string path = library_of(address);
  return path == library_of(reinterpret_cast<void*>(&loads_so_far)) ||
         is_named(path, "libtowline_lapack.");
}

bool is_towlines_code(const void* address) {
  // Each holds twice an address, plus the answer.
  static constinit std::array<std::atomic<uintptr_t>, 251> seen{};
  const auto place = reinterpret_cast<uintptr_t>(address);
  std::atomic<uintptr_t>& slot = seen[place % seen.size()];
  uintptr_t entry = slot.load(std::memory_order_relaxed);
  if (entry / 2 != place) {
    entry = 2 * place + static_cast<uintptr_t>(lies_in_towline(place));
    slot.store(entry, std::memory_order_relaxed);
  }
  return entry % 2 != 0;
}

double operations_per_second(const void* routine, int cores) {
  // A tuned library on a core with AVX-512, and netlib's loops.
  constexpr double tuned = 40e9;
  constexpr double reference = 5e9;
  if (routine == nullptr) return tuned * cores;
  void* const library = dlopen(library_of(routine).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return tuned * cores;
  double speed = tuned * cores;
  // Tuned libraries stand in under netlib's name too, but their files lack its full version.
  std::error_code unknown;
  const auto blas = std::filesystem::canonical(library_of(dlsym(library, "dgemm_")), unknown);
  if (blas.filename().string().starts_with("libblas.so.3.")) speed = reference;
  for (const char* const name :
       {"openblas_get_num_threads", "openblas_get_num_threads64_", "scipy_openblas_get_num_threads",
        "scipy_openblas_get_num_threads64_", "MKL_Get_Max_Threads"}) {
    if (const auto threads = reinterpret_cast<int (*)()>(dlsym(library, name))) {
      speed = tuned * std::max(threads(), 1);
    }
  }
  dlclose(library);
  dlerror();  // NOLINT(concurrency-mt-unsafe): as in find
  return speed;
}

// An empty factorization writes nothing but info, and so shows how wide that is.
bool program_has_wide_integers() {
  static constinit Symbol symbol;
  using Wide = int64_t*;
  const auto getrf =
      reinterpret_cast<void (*)(Wide, Wide, double*, Wide, Wide, Wide)>(symbol.find("dgetrf_"));
  if (getrf == nullptr) return false;
  int64_t order = 0;
  int64_t leading = 1;
  int64_t pivot = 0;
  int64_t info = -1;
  double entry = 0;
  getrf(&order, &order, &entry, &leading, &pivot, &info);
  return info == 0;
}

void report_bad_argument(const char* routine, int position) {
  const bool is_cblas = std::string_view(routine).starts_with("cblas_");
  if (is_cblas && cblas_xerbla != nullptr) return cblas_xerbla(position, routine, "");
  static constinit Symbol loaded_later;
  const auto handler = xerbla_ != nullptr
                           ? xerbla_
                           : reinterpret_cast<decltype(&xerbla_)>(loaded_later.find("xerbla_"));
  if (is_cblas || handler == nullptr) {
    std::fprintf(stderr, "towline: %s: argument %d has an illegal value\n", routine, position);
    return;
  }
  std::string name(routine);
  for (char& letter : name) letter = static_cast<char>(letter - 'a' + 'A');
  name.resize(6, ' ');
  handler(name.c_str(), &position, name.size());
}

}  // namespace towline::lapack

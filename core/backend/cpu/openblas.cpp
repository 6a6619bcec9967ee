#include "core/backend/cpu/openblas.hpp"

#include <chrono>
#include <thread>

#include "core/platform/library.hpp"
#include "core/platform/memory.hpp"

namespace towline::blas {
namespace {

// OpenBLAS ends the process when it cannot map a buffer, so make sure first that it can.
void check_address_space() {
  constexpr int64_t bytes = 192 << 20;
  std::byte* const pages = platform::map_pages(bytes);
  if (pages == nullptr) fail(TOW_ERROR_OUT_OF_MEMORY, "the host has no memory left for OpenBLAS");
  platform::unmap_pages(pages, bytes);
}

template <class Function>
Function* find(const platform::Library& library, const std::string& name) {
  Function* function = nullptr;
  if (!library.find(("scipy_" + name).c_str(), function)) {
    fail(TOW_ERROR_DEVICE, "cpu: ", library.path(), " lacks ", name, "; install Towline again");
  }
  return function;
}

platform::Library load() {
  check_address_space();
  const std::string& folder = platform::own_folder();
  const std::string file = platform::library_file("towline_blas");
  std::string path = folder + "/" + file;
  // A program that links the core statically lives in bin/.
  if (const auto beside = folder + "/../lib/" + file;
      !platform::file_exists(path) && platform::file_exists(beside)) {
    path = beside;
  }
  platform::Library library;
  std::string problem;
  // OpenBLAS starts a thread for each core that it sees while it loads.
  platform::on_one_core([&] { library = platform::Library::open(path, problem); });
  if (!library) {
    fail(TOW_ERROR_DEVICE, "cpu: ", problem, "; keep ", file, " beside ",
         platform::library_file("towline"));
  }
  find<void(int)>(library, "openblas_set_num_threads")(1);
  return library;
}

const platform::Library& open_blas() {
  static const platform::Library loaded = load();
  return loaded;
}

}  // namespace

Visit::Visit() {
  open_blas();
  // With more threads than its 128 buffers, OpenBLAS prints a warning.
  constexpr int most_inside = 120;
  static std::atomic<int> buffers{0};
  platform::Turnstile& turnstile = platform::until_finalised();
  while (true) {
    const int inside = turnstile.enter();
    if (inside == 0) fail(TOW_ERROR_DEVICE, "cpu: the process is exiting");
    if (inside <= buffers) return;
    turnstile.leave();
    if (inside > most_inside) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    } else {
      check_address_space();
      buffers = std::max(buffers.load(), inside);
    }
  }
}

Visit::~Visit() { platform::until_finalised().leave(); }

void* Routine::address(Type type) {
  const size_t index = static_cast<size_t>(type) - 1;
  std::atomic<void*>& kept = addresses_.at(index);
  if (kept == nullptr) {
    const std::string name = std::string(1, "sdcz"[index]) + (is_complex(type) ? complex_ : real_);
    kept = reinterpret_cast<void*>(find<void()>(open_blas(), name + "_"));
  }
  return kept;
}

std::string describe() {
  return text(find<const char*()>(open_blas(), "openblas_get_config")(), " (", open_blas().path(),
              ")");
}

}  // namespace towline::blas

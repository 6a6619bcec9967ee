// Finds NVIDIA's libraries, all of one release of CUDA, passing over stale copies.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "core/base/function_ref.hpp"
#include "core/platform/library.hpp"

namespace towline::cuda {

enum class Nvidia { cublas, cusolver, nvrtc };

struct Found {
  int release = 0;  // of CUDA: 12 or 13
  std::string path;
  std::string passed_over;  // each copy that came earlier, and what is wrong with it
};

// The newest that the driver and the GPUs allow and whose cuBLAS is here, or else whose NVRTC is.
// Once the driver has started and one has been found, it never changes.
int library_release();

// `bind` gives the name of a function that the library lacks, or null. Fails with the places tried
// and the cure.
Found find_library(Nvidia wanted, FunctionRef<const char*(const platform::Library&)> bind);

std::string parent_folder(const std::string& path);

// Makes a table of functions on first need, and keeps it for good. A failure is not remembered,
// since a folder may be added. It takes no lock, which a fork could leave held.
template <class Table>
const Table& table_of() {
  // A kernel may be compiled before the driver has had its say.
  static constinit std::array<std::atomic<const Table*>, 2> of_release{};
  const Table* table = of_release[library_release() - 12];
  if (table != nullptr) return *table;
  auto fresh = std::make_unique<const Table>();
  auto& kept = of_release[fresh->found.release - 12];
  return kept.compare_exchange_strong(table, fresh.get()) ? *fresh.release() : *table;
}

}  // namespace towline::cuda

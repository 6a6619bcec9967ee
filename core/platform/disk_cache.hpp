// A bounded folder of files that any number of processes share. Whatever goes wrong with it counts
// as a miss.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace towline::platform {

class DiskCache {
 public:
  // An empty folder or a limit of zero turns it off.
  DiskCache(std::filesystem::path folder, uint64_t most_bytes)
      : folder_(most_bytes > 0 ? std::move(folder) : ""), most_bytes_(most_bytes) {}
  // TOWLINE_CACHE_DIR, or the user's usual place; TOWLINE_CACHE_MIB, or 64.
  static DiskCache from_environment();

  std::optional<std::string> find(std::string_view key) const;
  void keep(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path path_of(std::string_view key) const;
  void evict() const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace towline::platform

#include "core/platform/disk_cache.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <random>
#include <vector>

#include "core/base/error.hpp"
#include "core/platform/process.hpp"

namespace towline::platform {
namespace {

namespace fs = std::filesystem;

// Only files with this ending are ever removed, since the folder may be shared with other things.
constexpr std::string_view ending = ".towline";

// FNV-1a. It names files and reveals damage; a file holds its whole key, so a collision is a miss.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  return text(hash);
}

// What comes before the value in a file.
std::string heading(std::string_view key) { return text(key.size(), "\n", key); }

fs::path usual_folder() {
  if (const char* const chosen = environment("TOWLINE_CACHE_DIR")) return chosen;
  for (const char* const variable : {"XDG_CACHE_HOME", "LOCALAPPDATA"}) {
    const char* const root = environment(variable);
    if (root != nullptr && fs::path(root).is_absolute()) return fs::path(root) / "towline";
  }
  const char* const home = environment("HOME");
  return home != nullptr ? fs::path(home) / ".cache" / "towline" : fs::path();
}

}  // namespace

DiskCache DiskCache::from_environment() {
  uint32_t mebibytes = 64;
  if (const char* const limit = environment("TOWLINE_CACHE_MIB")) {
    const char* const end = limit + std::strlen(limit);
    const auto [stop, problem] = std::from_chars(limit, end, mebibytes);
    if (problem != std::errc{} || stop != end) {
      fail(TOW_ERROR_ARGUMENT, "TOWLINE_CACHE_MIB is \"", limit,
           "\"; use a whole number, or 0 for no cache");
    }
  }
  return {usual_folder(), uint64_t{mebibytes} << 20};
}

fs::path DiskCache::path_of(std::string_view key) const {
  return folder_ / text(digest(key), ending);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  std::error_code problem;
  // This fails for all but a regular file, so a pipe is never opened.
  const uintmax_t size = fs::file_size(path, problem);
  if (problem || size > most_bytes_) return std::nullopt;
  std::string contents(size, '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(size));
  const std::string start = heading(key);
  const size_t end = contents.rfind('\n');
  if (!contents.starts_with(start) || end < start.size()) return std::nullopt;
  std::string value = contents.substr(start.size(), end - start.size());
  if (contents.substr(end + 1) != digest(value)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), problem);
  return value;
}

void DiskCache::keep(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code problem;
  // Others must not be able to plant code here.
  if (fs::create_directories(folder_, problem))
    fs::permissions(folder_, fs::perms::owner_all, problem);
  const std::string contents = text(heading(key), value, "\n", digest(value));
  std::random_device random;
  const fs::path draft = folder_ / text("draft-", random(), "-", random(), ending);
  std::ofstream file(draft, std::ios::binary);
  file.write(contents.data(), static_cast<std::streamsize>(contents.size()));
  file.close();
  if (file) fs::rename(draft, path_of(key), problem);
  fs::remove(draft, problem);
  evict();
}

// The least recently used go first, drafts that a killed process left among them.
void DiskCache::evict() const {
  struct File {
    fs::file_time_type used;
    uintmax_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code problem;
  for (fs::directory_iterator entry(folder_, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    if (entry->path().extension() != ending) continue;
    std::error_code gone;
    const uintmax_t bytes = entry->file_size(gone);
    if (!gone) files.push_back({entry->last_write_time(gone), bytes, entry->path()});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  uintmax_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > most_bytes_) fs::remove(file.path, problem);
  }
}

}  // namespace towline::platform

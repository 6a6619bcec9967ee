// The folder in which compiled kernels are kept.
#include "core/platform/disk_cache.hpp"

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "tests/core/common.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;
using towline::platform::DiskCache;

struct CacheFolder {
  ~CacheFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  std::vector<fs::path> files() const { return {fs::directory_iterator(path), {}}; }

  fs::path path = fs::temp_directory_path() / ("towline-" + std::to_string(std::random_device()()));
};

TEST_CASE("the disk cache gives back what it kept, and a damaged file is a miss", "[cache]") {
  const CacheFolder folder;
  const DiskCache cache(folder.path, 1000);
  const std::string value("a\n\0b\n", 5);
  CHECK(!cache.find("key"));
  cache.keep("key", value);
  CHECK((cache.find("key") == value && !cache.find("other")));
  CHECK(fs::status(folder.path).permissions() == fs::perms::owner_all);
  const fs::path file = folder.files().at(0);
  for (uintmax_t place = 0, size = fs::file_size(file); place < size; ++place) {
    std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<int>(place)).put('?');
    CHECK(!cache.find("key"));
    cache.keep("key", value);
    fs::resize_file(file, place);
    CHECK(!cache.find("key"));
    cache.keep("key", value);
  }
  fs::remove(file);
  fs::create_directory(file);
  cache.keep("key", value);
  CHECK((!cache.find("key") && folder.files().size() == 1));
}

TEST_CASE("the disk cache drops what was used longest ago, and only its own files", "[cache]") {
  const CacheFolder folder;
  const DiskCache cache(folder.path, 3500);
  for (const char* const key : {"a", "b", "c"}) cache.keep(key, std::string(1000, 'x'));
  std::ofstream(folder.path / "notes") << std::string(9000, 'x');
  for (const fs::path& file : folder.files()) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  CHECK((cache.find("a") && cache.find("c")));
  cache.keep("d", std::string(1000, 'x'));
  CHECK((cache.find("a") && !cache.find("b") && cache.find("c") && cache.find("d")));
  CHECK(fs::exists(folder.path / "notes"));
}

TEST_CASE("a disk cache that is off, or cannot be written, keeps nothing", "[cache]") {
  const CacheFolder folder;
  DiskCache(folder.path, 0).keep("key", "value");
  CHECK(!fs::exists(folder.path));
  std::ofstream(folder.path) << "a file where the folder should be";
  const DiskCache cache(folder.path / "below", 1000);
  cache.keep("key", "value");
  CHECK(!cache.find("key"));
}

// The cache has no state outside its files, so threads meet as processes would.
TEST_CASE("users of one disk cache never read a mixed or partial value", "[cache]") {
  const CacheFolder folder;
  std::atomic<int> hits = 0;
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (char letter = 'a'; letter < 'e'; ++letter) {
    threads.emplace_back([&, letter] {
      const DiskCache cache(folder.path, 50000);
      for (int round = 0; round < 60; ++round) {
        cache.keep(std::to_string(round % 3), std::string(20000, letter));
        const auto found = cache.find(std::to_string(round % 3));
        if (found) ++(*found == std::string(20000, found->at(0)) ? hits : wrong);
      }
    });
  }
  threads.clear();
  CHECK((hits > 0 && wrong == 0 && folder.files().size() <= 2));
}

}  // namespace
}  // namespace test

// Where libraries are looked for.
#include <algorithm>
#include <filesystem>

#include "core/platform/library.hpp"
#include "core/platform/process.hpp"

namespace towline::platform {
namespace {

struct AddedFolders : std::vector<std::string> {};
constexpr auto added_folders = lasting<AddedFolders>;

}  // namespace

bool file_exists(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(std::u8string(path.begin(), path.end()), unreadable);
}

void add_library_folder(const std::string& folder) {
  const ProcessLock lock;
  if (std::ranges::count(added_folders(), folder) == 0) added_folders().push_back(folder);
}

std::vector<std::string> library_folders() {
  std::vector<std::string> folders;
  {
    const ProcessLock lock;
    folders = added_folders();
  }
  folders.emplace_back();
  for (std::string& folder : toolkit_folders()) {
    if (std::ranges::count(folders, folder) == 0) folders.push_back(std::move(folder));
  }
  return folders;
}

}  // namespace towline::platform

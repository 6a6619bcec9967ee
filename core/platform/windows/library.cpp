#include "core/platform/library.hpp"

#include <windows.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <ranges>

#include "core/platform/exit.hpp"

namespace towline::platform {
namespace {

constexpr DWORD longest_path = 32768;

// Towline's text is UTF-8, and the system's is UTF-16.
std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view wide, UINT encoding = CP_UTF8) {
  std::string text(3 * wide.size(), '\0');
  const int size = static_cast<int>(wide.size());
  text.resize(
      WideCharToMultiByte(encoding, 0, wide.data(), size, text.data(), 3 * size, nullptr, nullptr));
  return text;
}

std::string path_of(HMODULE module) {
  std::wstring path(longest_path, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), longest_path));
  return narrow(path);
}

// From the system, since the C library's copy is stale and in another encoding.
std::wstring variable(const wchar_t* name) {
  std::wstring value(longest_path, L'\0');
  value.resize(GetEnvironmentVariableW(name, value.data(), longest_path));
  return value;
}

std::string describe_error(DWORD code) {
  std::wstring words(512, L'\0');
  words.resize(FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                              code, 0, words.data(), static_cast<DWORD>(words.size()), nullptr));
  words.resize(words.find_last_not_of(L". \r\n") + 1);
  return words.empty() ? "error " + std::to_string(code) : narrow(words);
}

// Changes whenever a DLL is loaded. This one is pinned by now, so it outlasts the notices.
uint64_t loader_events() {
  static constinit std::atomic<uint64_t> events{1};
  static constinit std::atomic_flag watching;
  if (!watching.test_and_set()) {
    using Notice = void(CALLBACK*)(ULONG, const void*, void*);
    using Watch = LONG(NTAPI*)(ULONG, Notice, void*, void**);
    // No import library has it.
    const auto watch = reinterpret_cast<Watch>(reinterpret_cast<void*>(
        GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "LdrRegisterDllNotification")));
    void* cookie = nullptr;
    watch(0, [](ULONG, const void*, void*) { ++events; }, nullptr, &cookie);
    ++events;
  }
  return events;
}

}  // namespace

Library Library::open(const std::string& path, std::string& problem) {
  // The caller is then in some DLL's DllMain, where loading another can end the process.
  if (is_ending()) {
    problem = path + ": the process is exiting";
    return {};
  }
  std::wstring wide = widen(path);
  std::ranges::replace(wide, L'/', L'\\');
  // The program's folder, the system's, and those of AddDllDirectory: neither the current folder
  // nor PATH. A library given by its path finds those that it needs beside itself too.
  DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  if (wide.find(L'\\') != std::wstring::npos) {
    search |= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
    std::wstring whole(longest_path, L'\0');
    whole.resize(GetFullPathNameW(wide.c_str(), longest_path, whole.data(), nullptr));
    wide = whole;
  }
  // A damaged file would otherwise put up a dialog box.
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  const HMODULE module = LoadLibraryExW(wide.c_str(), nullptr, search);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (module == nullptr) problem = path + ": " + describe_error(error);
  return Library(module);
}

Library Library::loaded(const char* name) {
  // A small solve asks this for each array, and Wine searches the disk for a DLL that is not
  // loaded.
  using Search = std::pair<size_t, uint64_t>;
  thread_local Search in_vain;
  const Search search(std::hash<std::string_view>()(name), loader_events());
  if (search == in_vain) return {};
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, widen(name).c_str(), &module);
  if (module == nullptr) in_vain = search;
  return Library(module);
}

std::string Library::path() const { return path_of(static_cast<HMODULE>(handle_)); }

void* Library::symbol(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::string path_for_c(const std::string& existing) {
  // A short name is ASCII, but a volume need not have those.
  const std::wstring whole = widen(existing);
  std::wstring brief(longest_path, L'\0');
  brief.resize(GetShortPathNameW(whole.c_str(), brief.data(), longest_path));
  return narrow(brief.empty() ? whole : brief, CP_ACP);
}

std::string library_file(const std::string& stem) { return stem + ".dll"; }

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders{own_folder()};
  const auto add = [&](std::wstring folder) {
    std::erase(folder, L'"');
    // Any other would depend on the current folder.
    const bool is_whole =
        folder.starts_with(LR"(\\)") || std::filesystem::path(folder).is_absolute();
    if (is_whole) folders.push_back(narrow(folder));
  };
  for (const std::wstring& root : {variable(L"CUDA_HOME"), variable(L"CUDA_PATH")}) {
    // CUDA 13's toolkit, its wheels, and CUDA 12's toolkit.
    for (const wchar_t* const below : {LR"(\bin\x64)", LR"(\bin\x86_64)", LR"(\bin)"}) {
      if (!root.empty()) add(root + below);
    }
  }
  const std::wstring path = variable(L"PATH");
  for (const auto folder : std::views::split(path, L';')) add({folder.begin(), folder.end()});
  return folders;
}

const std::string& own_folder() {
  static const auto* const folder = [] {
    HMODULE module = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       reinterpret_cast<LPCWSTR>(&own_folder), &module);
    const std::string path = path_of(module);
    return new std::string(path.substr(0, path.rfind('\\')));
  }();
  return *folder;
}

}  // namespace towline::platform

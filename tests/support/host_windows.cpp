#include <malloc.h>
#include <windows.h>
// This one needs windows.h first.
#include <psapi.h>

#include <bit>
#include <stdexcept>
#include <system_error>

#include "tests/support/host.hpp"

namespace test {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded)
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), call);
}

PROCESS_MEMORY_COUNTERS counters() {
  PROCESS_MEMORY_COUNTERS result{};
  require(GetProcessMemoryInfo(GetCurrentProcess(), &result, sizeof result),
          "GetProcessMemoryInfo");
  return result;
}

HANDLE temporary_file() {
  wchar_t folder[MAX_PATH + 1];
  wchar_t path[MAX_PATH];
  require(GetTempPathW(MAX_PATH + 1, folder) != 0 && GetTempFileNameW(folder, L"tow", 0, path) != 0,
          "GetTempFileName");
  const HANDLE file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_ALWAYS,
                                  FILE_FLAG_DELETE_ON_CLOSE, nullptr);
  require(file != INVALID_HANDLE_VALUE, "CreateFile");
  return file;
}

}  // namespace

int64_t resident_bytes() { return static_cast<int64_t>(counters().WorkingSetSize); }

// Windows cannot forget an earlier peak, so this may be too high.
int64_t peak_resident_bytes(const std::function<void()>& work) {
  work();
  return static_cast<int64_t>(counters().PeakWorkingSetSize);
}

void trim_heap() { _heapmin(); }

int allowed_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  require(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present),
          "GetProcessAffinityMask");
  return std::popcount(allowed);
}

void* driver_symbol(const char* name) {
  static const HMODULE driver = LoadLibraryW(L"nvcuda.dll");
  return driver != nullptr ? reinterpret_cast<void*>(GetProcAddress(driver, name)) : nullptr;
}

void run_on_stack_of(size_t bytes, std::function<void()> work) {
  const auto start = [](void* function) -> DWORD {
    (*static_cast<std::function<void()>*>(function))();
    return 0;
  };
  const HANDLE thread =
      CreateThread(nullptr, bytes, start, &work, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  require(thread != nullptr, "CreateThread");
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

Pages::Pages(int64_t bytes, bool in_file) : bytes_(bytes) {
  // Wine keeps even a nameless mapping in a file, which Linux's driver will not pin for writing.
  if (!in_file) {
    data_ =
        static_cast<char*>(VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
    require(data_ != nullptr, "VirtualAlloc");
    return;
  }
  const HANDLE file = temporary_file();
  const HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READWRITE, bytes >> 32,
                                            static_cast<DWORD>(bytes), nullptr);
  require(mapping != nullptr, "CreateFileMapping");
  data_ = static_cast<char*>(MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0));
  require(data_ != nullptr, "MapViewOfFile");
  CloseHandle(mapping);
  CloseHandle(file);
}

Pages::~Pages() {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(data_, &region, sizeof region);
  region.Type == MEM_PRIVATE ? VirtualFree(data_, 0, MEM_RELEASE) : UnmapViewOfFile(data_);
}

void Pages::make_read_only() const {
  DWORD before = 0;
  require(VirtualProtect(data_, bytes_, PAGE_READONLY, &before), "VirtualProtect");
}

}  // namespace test

#include "tests/support/host.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <string>
#include <system_error>

namespace test {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

}  // namespace

int64_t resident_bytes() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  require(resident > 0, "/proc/self/statm");
  return resident * sysconf(_SC_PAGESIZE);
}

int64_t peak_resident_bytes(const std::function<void()>& work) {
  std::ofstream("/proc/self/clear_refs") << 5;  // forgets the earlier peak
  work();
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  require(kibibytes > 0, "/proc/self/status");
  return kibibytes << 10;
}

void trim_heap() { malloc_trim(0); }

int allowed_cores() {
  cpu_set_t cores;
  require(sched_getaffinity(0, sizeof cores, &cores) == 0, "sched_getaffinity");
  return CPU_COUNT(&cores);
}

void* driver_symbol(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}

void run_on_stack_of(size_t bytes, std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  // Wide enough that a large frame cannot step over it.
  pthread_attr_setguardsize(&attributes, size_t{8} << 20);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  errno = pthread_create(&thread, &attributes, start, &work);
  require(errno == 0, "pthread_create");
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

Pages::Pages(int64_t bytes, bool in_file) : bytes_(bytes) {
  std::FILE* const file = in_file ? std::tmpfile() : nullptr;
  require(!in_file || (file != nullptr && ftruncate(fileno(file), bytes) == 0), "tmpfile");
  const int flags = in_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  data_ = static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, in_file ? fileno(file) : -1, 0));
  if (in_file) std::fclose(file);
  require(data_ != MAP_FAILED, "mmap");
}

Pages::~Pages() { munmap(data_, bytes_); }

void Pages::make_read_only() const { require(mprotect(data_, bytes_, PROT_READ) == 0, "mprotect"); }

}  // namespace test

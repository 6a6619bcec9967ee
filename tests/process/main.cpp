#include "tests/process/scenario.hpp"

namespace test {
namespace {

void print_gpus(const char* /*device*/) { std::printf("%d\n", tow_device_count()); }

void print_system_info(const char* folder) {
  if (folder[0] == '/') must(tow_add_library_folder(folder));
  std::puts(tow_system_info());
}

// Prints what came of one solve, a field on each line.
void print_outcome(const System& system, const char* device) {
  const Call call(device == std::string("default") ? nullptr : device);
  const tow_status status = system.solve(&call);
  EXPECT(status < 0 || system.error() < kErrorBound);
  std::printf("%s\n%s\n%s\n%s\n", tow_status_name(status), call.result.device, call.result.reason,
              tow_last_error());
  if (status < 0) EXPECT(system.solves_on("cpu", Context("cpu")));
}

Scenarios all_scenarios() {
  Scenarios all{
      {"gpus", print_gpus},
      {"system_info", print_system_info},
      {"threads", [](const char*) { std::printf("%d\n", describe(nullptr).threads); }},
      {"solve_small", [](const char* device) { print_outcome(System(), device); }},
      {"solve_large", [](const char* device) { print_outcome(large_system(), device); }},
  };
  all.merge(guest_scenarios());
  all.merge(lifetime_scenarios());
  all.merge(fault_scenarios());
  return all;
}

}  // namespace
}  // namespace test

int main(int count, char** arguments) try {
  EXPECT(count == 3);
  test::all_scenarios().at(arguments[1])(arguments[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

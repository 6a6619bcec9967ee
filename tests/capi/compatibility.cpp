// Programs that were compiled against the header of an earlier release.
#include <array>
#include <cmath>

#include "tests/support/cases.hpp"
#include "towline_addon.h"

namespace test {
namespace {

// The structs of 0.2.0, each followed by memory that belongs to the program.
struct OldReport {
  uint32_t size = offsetof(OldReport, beyond);
  int32_t status = -99;
  double seconds = 0, rcond = 0;
  int64_t refinement_steps = 0;
  std::array<char, 64> device{}, method{};
  std::array<char, 512> reason{};
  int64_t failed_pivot = -99;
  double beyond = 7;
};

struct OldOptions {
  uint32_t size = offsetof(OldOptions, beyond), flags = 0;
  const char* device = nullptr;
  OldReport* report = nullptr;
  void *stream = nullptr, *progress = nullptr, *progress_data = nullptr;
  int32_t index_base = 0, precision = 0, check = 0, reserved = 0;
  const tow_array* status = nullptr;
  int32_t assume_a = 0, triangle = 0;
  std::array<int64_t, 2> beyond{-1, -1};  // no tolerance or method has these bits
};

static_assert(offsetof(OldReport, beyond) == offsetof(tow_report, residual));
static_assert(offsetof(OldOptions, beyond) == offsetof(tow_options, tolerance));

TEST_ON_EACH_DEVICE("options and reports of the size that they had in 0.2.0 work", "") {
  OldReport report;
  const OldOptions old{.device = device, .report = &report};
  const auto* const options = reinterpret_cast<const tow_options*>(&old);
  const System system;
  const tow_named_array name{"a", system.a};
  Owner<tow_operator, tow_operator_release> a;
  Factorization lu;
  must(tow_operator_from_formula(nullptr, "a", 1, &name, system.a.shape[0], system.a.shape[1], 0,
                                 nullptr, &a.handle, options));
  const auto check_solves = [&](const auto& solve) {
    report = {};
    assign(system.x, system.b);
    CHECK(ok(solve()));
    CHECK(system.error() < kErrorBound);
    CHECK((report.status == TOW_OK && report.failed_pivot == 0 && report.beyond == 7));
    CHECK_THAT(report.device.data(), Catch::StartsWith(device));
  };
  check_solves([&] { return tow_solve(nullptr, &system.a, &system.b, &system.x, options); });
  check_solves([&] { return tow_operator_solve(nullptr, a, &system.b, &system.x, options); });
  CHECK(ok(tow_operator_factor(nullptr, a, &lu.handle, options)));
  check_solves([&] { return lu.solve(system, TOW_NO_TRANSPOSE, options); });

  report = {};
  CHECK(ok(tow_last_report(reinterpret_cast<tow_report*>(&report))));
  CHECK((report.status == TOW_OK && report.beyond == 7));
  tow_report whole = TOW_REPORT_INIT;
  CHECK(ok(tow_last_report(&whole)));
  CHECK(std::isnan(whole.residual));
}

TEST_CASE("an add-on that was built for 0.2.0 reports no residual") {
  const OldReport old{.status = TOW_OK};
  CHECK(ok(tow_addon_record("mine", reinterpret_cast<const tow_report*>(&old), "", nullptr)));
  tow_report report = TOW_REPORT_INIT;
  CHECK(ok(tow_last_report(&report)));
  CHECK(std::isnan(report.residual));
}

}  // namespace
}  // namespace test

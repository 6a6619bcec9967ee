// Exceptions, options, and the objects that own the library's handles.
#include <algorithm>
#include <cmath>

#include "tests/cpp/common.hpp"

namespace wrapped {
namespace {

template <class Exception, class Call>
tow_status status_thrown(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.status();
  }
  return TOW_OK;
}

TEST_ON_EACH_DEVICE("a stack gives each system its status", "") {
  const On on(device);
  Doubles a{2, 1, 0, 4, 1, 2, 2, 4};
  const tow_array stack{a.data(), TOW_FLOAT64, 3, 0, 0, 0, {2, 2, 2}, {32, 16, 8}};
  double x[2][2] = {};
  std::vector<int32_t> codes{99, 99};
  tw::solve(stack, kB, x, {.status = tw::View(codes).get()});
  CHECK(codes == std::vector<int32_t>{TOW_OK, TOW_ERROR_SINGULAR});
  CHECK((x[0][1] == 2 && std::isnan(x[1][0])));
}

TEST_ON_EACH_DEVICE("each kind of failure has its exception, and leaves b", "") {
  const On on(device);
  Doubles b = kB;
  const double singular[2][2] = {{1, 2}, {2, 4}};
  CHECK(status_thrown<tw::LinAlgError>([&] { tw::solve(singular, b, b); }) == TOW_ERROR_SINGULAR);
  CHECK(b == kB);
  CHECK_THROWS_WITH(tw::factor(singular), Contains("column 1"));
  CHECK(status_thrown<tw::ArgumentError>([] { tw::solve(kM, Doubles(3)); }) == TOW_ERROR_SHAPE);
  CHECK(status_thrown<tw::ArgumentError>([] { tw::solve(kM, std::vector<float>(2)); }) ==
        TOW_ERROR_TYPE);
  CHECK(status_thrown<tw::ArgumentError>([] { tw::solve(kM, Doubles{1, NAN}); }) ==
        TOW_ERROR_NOT_FINITE);
  CHECK(status_thrown<tw::DeviceError>([] { tw::solve(kM, kB, {.device = "cuda:63"}); }) ==
        TOW_ERROR_DEVICE);
  CHECK_THROWS_AS(tw::Array<double>({int64_t{1} << 50}), tw::DeviceError);
}

TEST_ON_EACH_DEVICE("a warning is thrown, unless something receives it", "") {
  const On on(device);
  const double a[2][2] = {{1, 1}, {1, 1 + 0x1p-52}};
  const Doubles b{1, 1};
  Doubles x(2);
  CHECK_THROWS_AS(tw::solve(a, b, x), tw::AccuracyWarning);
  CHECK(x == Doubles{1, 0});
  CHECK_THROWS_AS(tw::factor(a), tw::AccuracyWarning);
  CHECK(on.context.describe().memory_in_use == 0);
  std::string seen;
  const auto note = [&](const tw::AccuracyWarning& warning) { seen += warning.status_name(); };
  CHECK(tw::solve(a, b, {.on_warning = note}) == x);
  CHECK(seen == "TOW_WARNING_ILL_CONDITIONED");
  CHECK_NOTHROW(tw::solve(a, b, {.check = tw::Check::none}));
}

TEST_ON_EACH_DEVICE("progress is reported, and its exception cancels the call", "") {
  const On on(device);
  Doubles fractions;
  tw::solve(kM, kB, {.progress = [&](double done) { fractions.push_back(done); }});
  CHECK((fractions.front() == 0 && fractions.back() == 1));
  Doubles b = kB;
  const auto stop = [](double) { throw std::range_error("enough"); };
  CHECK_THROWS_AS(tw::solve(kM, b, b, {.progress = stop}), std::range_error);
  CHECK(b == kB);
  CHECK(tw::last_report().status == TOW_ERROR_CANCELLED);
}

TEST_ON_EACH_DEVICE("the precision reaches the library", "") {
  const Eigen::MatrixXd a = Eigen::MatrixXd::Random(200, 200);
  const Eigen::VectorXd b = a.col(3);
  const Eigen::VectorXd x = tw::solve(a, b, {.device = device, .precision = tw::Precision::mixed});
  CHECK(tw::last_report().method == "mixed lu");
  CHECK(backward_error(a, b, x) < 30);
}

TEST_ON_EACH_DEVICE("a factorization solves three ways, moves, and is released once", "") {
  using namespace std::complex_literals;
  using Numbers = std::vector<std::complex<double>>;
  const On on(device);
  const std::complex<double> a[2][2] = {{1, 1i}, {0, 2}};
  const Numbers b{1, 0};
  tow_factorization handle = nullptr;
  {
    tw::Factorization first = tw::factor(a);
    const tw::Factorization lu = std::move(first);
    handle = lu;
    CHECK(lu.solve(b) == b);
    CHECK(lu.solve(b, tw::Transpose::transpose) == Numbers{1, -0.5i});
    CHECK(lu.solve(b, tw::Transpose::adjoint) == Numbers{1, 0.5i});
    CHECK(lu.rcond() == Approx(1 / 3.0));
    const auto [sign, logabsdet] = lu.slogdet<std::complex<double>>();
    CHECK((sign == 1.0 && logabsdet == Approx(std::log(2))));
  }
  CHECK(tow_factorization_release(handle) == TOW_ERROR_HANDLE);
}

TEST_CASE("contexts keep their settings, and scopes nest") {
  const tw::Context outer("cpu", 5'000'000'000, 3);
  CHECK((outer.describe().memory_limit == 5'000'000'000 && outer.describe().threads == 3));
  const tw::Context::Scope scope(outer);
  {
    const On inner("cuda:63");
    CHECK_THROWS_AS(tw::solve(kM, kB), tw::DeviceError);
    CHECK(tw::solve(kM, kB, {.context = outer}) == kX);
  }
  CHECK(tw::solve(kM, kB) == kX);
  CHECK_THROWS_AS(tw::Context("abacus"), tw::ArgumentError);
}

TEST_CASE("the library describes itself") {
  CHECK_THAT(tw::system_info(), Catch::StartsWith("Towline " + tw::version()));
  CHECK(std::ssize(tw::devices()) == tow_device_count());
  CHECK_THROWS_AS(tw::add_library_folder(""), tw::ArgumentError);
}

TEST_ON_EACH_DEVICE("pinned memory is allocated or pinned in place, and then let go", "") {
  const On on(device);
  const void* address = nullptr;
  {
    tw::Array<double> a({2, 2}, tw::Memory::pinned, tw::Order::column_major);
    address = a.address();
    tw::copy(kM, a);
    CHECK(a.address()[2] == 1);
    CHECK(a.to_vector() == Doubles{2, 1, 0, 4});
    CHECK(tw::solve(a, kB) == kX);
  }
  tow_buffer found = nullptr;
  CHECK(tow_buffer_find(address, &found) < 0);

  Doubles large(1 << 20);
  {
    const tw::Pin pin(large);
    CHECK_FALSE(pin.refused());
    if (device != std::string("cpu")) CHECK(tw::memory_kind(large.data()) == tw::Memory::pinned);
  }
  CHECK(tw::memory_kind(large.data()) == tw::Memory::host);
  CHECK(tow_unpin(&tw::View(large).get()) < 0);
}

TEST_ON_GPU("device arrays give device arrays, and free their memory", "") {
  const On on(device);
  {
    const tw::Array<double> x = tw::solve(tw::to_device<double>(kM), tw::to_device<double>(kB));
    CHECK(tw::memory_kind(x.address()) == tw::Memory::device);
    CHECK(x.to_vector() == kX);
  }
  tw::release_memory();
  CHECK((on.context.describe().memory_in_use == 0 && on.context.describe().memory_kept == 0));
}

}  // namespace
}  // namespace wrapped

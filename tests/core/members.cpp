// Each kernel for small matrices, and the large decompositions, where the sanitizers see them.
#include <list>
#include <span>

#include "tests/core/common.hpp"
#include "tests/core/tensor.hpp"

namespace test {
namespace {

using Operands = std::span<const tow_array>;

struct MemberWork {
  const char* name;
  // A letter for each output: a Matrix, real Values, a Number or Pivots.
  std::string outputs;
  tow_status (*run)(tow_context, const tow_array* a, Operands out);
};

const std::vector<MemberWork> kMemberWork{
    {"eigh", "VM",
     [](auto c, auto a, auto out) { return tow_eigh(c, a, nullptr, &out[0], &out[1], nullptr); }},
    {"svd", "MVM",
     [](auto c, auto a, auto out) { return tow_svd(c, a, &out[0], &out[1], &out[2], nullptr); }},
    {"qr", "MM", [](auto c, auto a, auto out) { return tow_qr(c, a, &out[0], &out[1], nullptr); }},
    {"pinv", "M",
     [](auto c, auto a, auto out) { return tow_pinv(c, a, nullptr, &out[0], nullptr); }},
    {"lstsq", "M",
     [](auto c, auto a, auto out) {
       return tow_lstsq(c, a, a, nullptr, &out[0], nullptr, nullptr, nullptr, nullptr);
     }},
    {"cholesky", "M",
     [](auto c, auto a, auto out) { return tow_cholesky(c, a, &out[0], nullptr); }},
    {"det", "N", [](auto c, auto a, auto out) { return tow_det(c, a, &out[0], nullptr); }},
    {"inv", "M", [](auto c, auto a, auto out) { return tow_inv(c, a, &out[0], nullptr); }},
    {"lu", "MPM",
     [](auto c, auto a, auto out) {
       REQUIRE(ok(tow_lu_factor(c, a, &out[0], &out[1], nullptr)));
       return tow_lu_solve(c, TOW_TRANSPOSE, &out[0], &out[1], a, &out[2], nullptr);
     }},
    {"matmul", "M",
     [](auto c, auto a, auto out) {
       return tow_matmul(c, TOW_TRANSPOSE, TOW_NO_TRANSPOSE, nullptr, a, a, nullptr, &out[0],
                         nullptr);
     }},
};

// Its eigenvalues are near 1, and apart enough to make the vectors stable.
std::vector<Number> dominant_members(tow_dtype dtype, int64_t count, int64_t n) {
  const Array noise = random_array(dtype, count * n * n, 1, n);
  std::vector<Number> entries(count * n * n);
  const auto order = static_cast<double>(n);
  for (int64_t k = 0; k < std::ssize(entries); ++k) {
    const int64_t i = k / n % n;
    entries[k] =
        i == k % n ? Number(0.5 + static_cast<double>(i) / order) : get(noise, k, 0) / (10 * order);
  }
  return entries;
}

// The values of each output, for a stack of this shape.
std::vector<std::vector<Number>> results_of(const MemberWork& work, const char* device,
                                            tow_dtype dtype, const Shape& stack, int64_t n,
                                            const std::vector<Number>& entries) {
  const auto with = [&](std::initializer_list<int64_t> core) {
    Shape shape = stack;
    shape.insert(shape.end(), core);
    return shape;
  };
  const bool single = dtype == TOW_FLOAT32 || dtype == TOW_COMPLEX64;
  const Tensor a(dtype, with({n, n}), entries, nullptr);
  std::list<Tensor> outputs;
  std::vector<tow_array> views;
  for (const char letter : work.outputs) {
    const Shape shape = letter == 'M' ? with({n, n}) : letter == 'N' ? with({}) : with({n});
    const tow_dtype type = letter == 'P'   ? TOW_INT32
                           : letter != 'V' ? dtype
                           : single        ? TOW_FLOAT32
                                           : TOW_FLOAT64;
    const size_t count = entries.size() / (letter == 'M' ? 1 : letter == 'N' ? n * n : n);
    views.push_back(*outputs.emplace_back(type, shape, std::vector<Number>(count), nullptr).view());
  }
  REQUIRE(ok(work.run(Context(device), a.view(), views)));
  std::vector<std::vector<Number>> results(outputs.size());
  std::ranges::transform(outputs, results.begin(), &Tensor::values);
  return results;
}

// Signs and phases aside. `alone` is compared with the end of `together`.
void require_same_moduli(const std::vector<std::vector<Number>>& together,
                         const std::vector<std::vector<Number>>& alone, double tolerance) {
  for (size_t output = 0; output < alone.size(); ++output) {
    const auto last = std::span(together[output]).last(alone[output].size());
    double worst = 0;
    for (size_t k = 0; k < last.size(); ++k) {
      const double gap = std::abs(std::abs(last[k]) - std::abs(alone[output][k]));
      worst = gap <= worst || std::isnan(worst) ? worst : gap;
    }
    REQUIRE(worst < tolerance);
  }
}

TEST_ON_BOTH_GPUS("a stack's last member gets what it gets alone on the CPU", "[queue]") {
  const tow_dtype dtype = each_type();
  const double tolerance = dtype == TOW_FLOAT32 || dtype == TOW_COMPLEX64 ? 1e-3 : 1e-11;
  for (const int64_t n : {2, 3, 7, 13, 22, 37}) {
    const int64_t count = n < 4 ? 35 : 3;
    const std::vector<Number> entries = dominant_members(dtype, count, n);
    const std::vector<Number> last(entries.end() - n * n, entries.end());
    for (const MemberWork& work : kMemberWork) {
      CAPTURE(dtype, n, work.name);
      require_same_moduli(results_of(work, device, dtype, {count}, n, entries),
                          results_of(work, "cpu", dtype, {}, n, last), tolerance);
    }
  }
}

TEST_ON_GPU("members with room in global memory get what they get alone", "[queue]") {
  const int64_t n = GENERATE(17, 121);
  const int64_t count = n == 17 ? 513 : 32;
  const std::vector<Number> entries = dominant_members(TOW_COMPLEX128, count, n);
  const std::vector<Number> last(entries.end() - n * n, entries.end());
  for (const MemberWork& work : std::span(kMemberWork).subspan(n == 17 ? 0 : 1, n == 17 ? 1 : 2)) {
    CAPTURE(work.name);
    require_same_moduli(results_of(work, device, TOW_COMPLEX128, {count}, n, entries),
                        results_of(work, "cpu", TOW_COMPLEX128, {}, n, last), 1e-10);
  }
}

TEST_CASE("a large decomposition on the CPU multiplies out to its matrix") {
  const int64_t n = 261;
  const tow_dtype dtype = GENERATE(as<int32_t>(), TOW_FLOAT64, TOW_COMPLEX128);
  const std::vector<Number> a = dominant_members(dtype, 1, n);
  const auto eigh = results_of(kMemberWork[0], "cpu", dtype, {}, n, a);
  const auto svd = results_of(kMemberWork[1], "cpu", dtype, {}, n, a);
  const auto qr = results_of(kMemberWork[2], "cpu", dtype, {}, n, a);
  // The last row, which is all in the lower half.
  for (int64_t j = 0, row = (n - 1) * n; j < n; ++j) {
    std::array<Number, 3> sums{};
    for (int64_t k = 0; k < n; ++k) {
      sums[0] += eigh[1][row + k] * eigh[0][k] * std::conj(eigh[1][j * n + k]);
      sums[1] += svd[0][row + k] * svd[1][k] * svd[2][k * n + j];
      sums[2] += qr[0][row + k] * qr[1][k * n + j];
    }
    for (const Number sum : sums) REQUIRE(std::abs(sum - a[row + j]) < 1e-13);
  }
}

}  // namespace
}  // namespace test

// Both estimates of the inverse's norm, with libtowline for an engine. Only a GPU runs the second
// within libtowline_mpi.
#include <cstdio>
#include <functional>

#include "bindings/mpi/src/condition.hpp"

namespace {

using namespace towline::mpi;
using Number = std::complex<double>;
using Entry = std::function<Number(int, int)>;

constexpr int n = 301;

Number noise(int i, int j) { return {random_weight(9 + j, i), random_weight(999 + j, i)}; }

bool bounds_are_near(const char* name, const Entry& entry) {
  std::vector<Number> a(n * n);
  std::vector<Number> inverse(n * n);
  for (int k = 0; k < n * n; ++k) a[k] = entry(k % n, k / n);
  const tow_array view = tow_matrix(a.data(), TOW_COMPLEX128, n, n, TOW_COLUMN_MAJOR);
  tow_factorization factors = nullptr;
  if (tow_factor(nullptr, &view, &factors, nullptr) < 0) return false;
  const auto solve = [&](std::span<Number> sides, bool adjoint) {
    const tow_array b =
        tow_matrix(sides.data(), TOW_COMPLEX128, n, std::ssize(sides) / n, TOW_COLUMN_MAJOR);
    tow_factorization_solve(factors, adjoint ? TOW_CONJUGATE_TRANSPOSE : TOW_NO_TRANSPOSE, &b, &b,
                            nullptr);
  };
  for (int i = 0; i < n; ++i) inverse[i * (n + 1)] = 1;
  solve(inverse, false);
  Wide exact = 0;
  for (int j = 0; j < n; ++j) exact = std::max(exact, norm_1(std::span(inverse).subspan(j * n, n)));

  std::vector<Number> probe(n);
  for (int i = 0; i < n; ++i) probe[i] = random_weight(0, i);
  std::vector<Number> solved = probe;
  solve(solved, false);
  const Wide climbed = climb_to_largest_column<Number>(probe, solved, 2 * exact, solve) / exact;
  const Wide bisected = bisect_to_large_column<Number>(probe, solved, solve) / exact;
  tow_factorization_release(factors);
  std::printf("%s: %.2Lf and %.2Lf of the norm\n", name, climbed, bisected);
  return std::max(climbed, bisected) < 1.001 && climbed > 0.3 && bisected > 0.2;
}

}  // namespace

int main() {
  const std::pair<const char*, Entry> matrices[] = {
      {"random", noise},
      {"identity", [](int i, int j) { return i == j ? 1.0 : 0.0; }},
      {"one small pivot", [](int i, int j) { return i != j     ? 0
                                                    : i == 200 ? 1e-3
                                                               : 1; }},
      {"one small row", [](int i, int j) { return noise(i, j) * (i == 77 ? 1e-9 : 1); }},
      {"one small column", [](int i, int j) { return noise(i, j) * (j == 77 ? 1e-9 : 1); }},
      {"graded rows", [](int i, int j) { return noise(i, j) * std::pow(0.93, i); }},
      {"near twins", [](int i, int j) { return noise(i == 9 ? 250 : i, j) + 1e-9 * noise(j, i); }},
      {"second difference", [](int i, int j) {
         return i == j ? 2.0 : std::abs(i - j) == 1 ? -1.0 : 0.0;
       }}};
  int failed = 0;
  for (const auto& [name, entry] : matrices) failed += bounds_are_near(name, entry) ? 0 : 1;
  return failed;
}

// Host arrays of any type and layout, and the plain arithmetic that judges the library's answers.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "tests/support/host.hpp"
#include "towline.h"

namespace test {

using Number = std::complex<double>;
using Bytes = std::vector<unsigned char>;

enum class Layout { columns, rows, padded_columns, padded_rows, stepped, reversed, unaligned };
inline constexpr std::array kLayouts{Layout::columns,     Layout::rows,    Layout::padded_columns,
                                     Layout::padded_rows, Layout::stepped, Layout::reversed,
                                     Layout::unaligned};
inline constexpr std::array<tow_dtype, 4> kFloatingTypes{TOW_FLOAT32, TOW_FLOAT64, TOW_COMPLEX64,
                                                         TOW_COMPLEX128};
inline constexpr int64_t kVector = -1;  // in place of a number of columns
inline constexpr int64_t kMiB = int64_t{1} << 20;
inline constexpr double kErrorBound = 30;  // what Towline promises of backward_error

int64_t size_of(tow_dtype dtype);
double epsilon(tow_dtype dtype);
bool is_complex(tow_dtype dtype);

// A view that owns its memory. Every byte starts as part of a NaN, so a stray read spoils a result.
class Array : public tow_array {
 public:
  Array(tow_dtype type, int64_t rows, int64_t columns, Layout layout = Layout::columns);
  Array(const Array&) = delete;
  Array(Array&&) = default;
  Array& operator=(const Array&) = delete;

  const Bytes& bytes() const { return bytes_; }
  bool gaps_are_untouched() const;
  // The same view of a copy of bytes() that starts at base.
  tow_array rebased(void* base) const;

 private:
  Bytes bytes_;
};

Number get(const tow_array& array, int64_t row = 0, int64_t column = 0);
void set(const tow_array& array, int64_t row, int64_t column, Number value);
void fill(const tow_array& array, std::initializer_list<Number> by_rows);
void fill_random(const tow_array& array, uint64_t seed);
void assign(const tow_array& to, const tow_array& from);
tow_array block(const tow_array& array, int64_t row, int64_t column, int64_t rows, int64_t columns);

// The largest difference between elements; NaN if there is one.
double distance(const tow_array& left, const tow_array& right);
bool near(const tow_array& array, std::initializer_list<Number> by_rows);

// The largest |b - op(a) x| / (|op(a)| |x| sqrt(n) eps) among the columns, in the 1-norm.
double backward_error(const tow_array& a, const tow_array& b, const tow_array& x,
                      tow_transpose transpose = TOW_NO_TRANSPOSE);

// Options with a report of their own.
struct Call : tow_options {
  explicit Call(const char* device_name = nullptr);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  bool ran_on(const std::string& prefix) const;

  mutable tow_report result = TOW_REPORT_INIT;  // the library writes it through `report`
};

struct System {
  // Random, and so well enough conditioned for single precision that no warning is due.
  System(tow_dtype dtype, int64_t n, int64_t columns = kVector, Layout layout = Layout::columns,
         uint64_t seed = 1);
  // [[2, 1], [0, 4]] x = [4, 8], whose solution is [1, 2].
  explicit System(tow_dtype dtype = TOW_FLOAT64);

  tow_status solve(const tow_options* options = nullptr, tow_context context = nullptr) const;
  double error(tow_transpose transpose = TOW_NO_TRANSPOSE) const;
  // Solves afresh, and says whether the device gave a right answer without a warning.
  bool solves_on(const char* device, tow_context context = nullptr) const;

  Array a, b, x;
};

// A system of any order that costs the host little: most of a's pages are never written. Only its
// last columns need pivoting, and its solution is known.
struct SparseSystem {
  SparseSystem(tow_dtype dtype, int64_t n, tow_order order = TOW_COLUMN_MAJOR);

  // Solves afresh with a, or with a copy of it.
  tow_status solve(const tow_array& matrix, const tow_options* options, tow_context context) const;
  bool is_solved() const { return distance(x, expected) < 800 * epsilon(x.dtype); }

  int64_t bytes;
  Pages pages;
  tow_array a;
  Array b, x, expected;
};

}  // namespace test

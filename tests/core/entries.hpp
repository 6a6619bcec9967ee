// Operators that give an array's entries.
#pragma once

#include "tests/core/common.hpp"

namespace test {

// An array's entries, counted from 1.
struct Entries : Owner<tow_operator, tow_operator_release> {
  Entries(const Array& array, bool formula) : a(array) {
    Call call;
    call.index_base = 1;
    const tow_named_array table{"t", a};
    must(formula ? tow_operator_from_formula(nullptr, "t[index(1), index(2)]", 1, &table,
                                             a.shape[0], a.shape[1], 0, nullptr, &handle, &call)
                 : tow_operator_from_function(nullptr, fill, this, a.shape[0], a.shape[1], a.dtype,
                                              nullptr, &handle, &call));
  }

  static int32_t fill(int64_t height, const int64_t* rows, int64_t width, const int64_t* columns,
                      void* entries, void* data) {
    const auto& self = *static_cast<const Entries*>(data);
    const tow_array block = tow_matrix(entries, self.a.dtype, height, width, TOW_COLUMN_MAJOR);
    for (int64_t k = self.skipped; k < height * width; ++k) {
      set(block, k % height, k / height,
          get(self.a, rows[k % height] - 1, columns[k / height] - 1));
    }
    return self.code;
  }

  const Array& a;
  int32_t code = 0;
  int64_t skipped = 0;
};

// Its blocks off the diagonal have low rank, and it is not symmetric.
inline void fill_smooth(const tow_array& a) {
  for (int64_t j = 0; j < a.shape[1]; ++j) {
    for (int64_t i = 0; i < a.shape[0]; ++i) {
      const auto gap = static_cast<double>(i - j);
      set(a, i, j, std::polar(i == j ? 9 : 1 / std::abs(gap + 0.3), gap / 20));
    }
  }
}

struct CompressedCall : Call {
  explicit CompressedCall(double wanted, tow_check how = TOW_CHECK_FULL) {
    tolerance = wanted;
    method = TOW_METHOD_COMPRESSED;
    check = how;
  }
};

}  // namespace test

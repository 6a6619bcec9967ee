// Reflectors in blocks, which the threads apply to columns of their own.
#include "core/backend/cpu/large.hpp"
#include "core/backend/cpu/openblas.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

using blas::Routine;

constexpr int64_t block_width = 64;

// 1 - v t v^H
struct BlockReflector {
  void make_t(Matrix tau) const {
    static constinit Routine larft("larft");
    larft(v.type, "F", "C", rows_of(v), columns_of(v), v.data, leading_of(v), tau.data, t.data,
          leading_of(t));
  }

  void apply(bool adjoint, Matrix c) const {
    static constinit Routine larfb("larfb");
    const char* const flipped = is_complex(c.type) ? "C" : "T";
    std::vector<std::complex<double>> work(c.columns * v.columns);
    larfb(c.type, "L", adjoint ? flipped : "N", "F", "C", rows_of(c), columns_of(c), columns_of(v),
          v.data, leading_of(v), t.data, leading_of(t), c.data, leading_of(c), work.data(),
          columns_of(c));
  }

  Matrix v;
  Matrix t;
};

// The one that starts at this column. Its t is in the same columns of `ts`.
BlockReflector block_at(Matrix reflectors, Matrix ts, int64_t first) {
  const int64_t width = std::min(block_width, ts.columns - first);
  return {reflectors.block(first, first, reflectors.rows - first, width),
          ts.block(0, first, width, width)};
}

Matrix make_all_t(const Large& large, Matrix reflectors, Matrix tau) {
  const Matrix ts = large.borrow(tau.type, block_width, tau.rows);
  platform::parallel_for(large.threads(), divide_up(tau.rows, block_width), [&](int64_t k) {
    block_at(reflectors, ts, k * block_width).make_t(tau.row_range(k * block_width, tau.rows));
  });
  return ts;
}

// One thread first does the work `beside` it.
void apply_by_all(
    const Large& large, const BlockReflector& h, bool adjoint, Matrix c,
    FunctionRef<void()> beside = [] {}) {
  large.beat();
  const int64_t width = std::clamp<int64_t>(
      round_up(divide_up(c.columns, 2 * int64_t{large.threads()}), 16), 48, 512);
  platform::parallel_for(large.threads(), 1 + divide_up(c.columns, width), [&](int64_t task) {
    task == 0
        ? beside()
        : h.apply(adjoint, c.column_range((task - 1) * width, std::min(task * width, c.columns)));
  });
}

}  // namespace

void Large::factor_qr(Matrix a, Matrix tau) const {
  static constinit Routine geqrt3("geqrt3");
  const Matrix ts = borrow(a.type, block_width, tau.rows);
  const auto factor_panel = [&](int64_t first) {
    const auto [v, t] = block_at(a, ts, first);
    int info = 0;
    geqrt3(a.type, rows_of(v), columns_of(v), v.data, leading_of(v), t.data, leading_of(t), &info);
    copy_on_host(alone(t).diagonals(), tau.row_range(first, first + t.rows));
  };
  factor_panel(0);
  for (int64_t first = 0; first < tau.rows; first += block_width) {
    const BlockReflector h = block_at(a, ts, first);
    const Matrix below = a.row_range(first, a.rows);
    const int64_t next = first + h.v.columns;
    const int64_t beyond = std::min(next + block_width, tau.rows);
    apply_by_all(*this, h, true, below.column_range(beyond, a.columns), [&] {
      if (next == beyond) return;
      h.apply(true, below.column_range(next, beyond));
      factor_panel(next);
    });
  }
}

void Large::form_q(Matrix q, Matrix tau) const {
  const Matrix ts = make_all_t(*this, q, tau);
  const Matrix kept = borrow(q.type, q.rows, block_width);
  const auto clear = [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j) queue_.fill(q.at(0, j), begin * size_of(q.type), 0);
    queue_.set_identity(q.block(begin, begin, q.rows - begin, end - begin));
  };
  clear(tau.rows, q.columns);
  for (int64_t first = (tau.rows - 1) / block_width * block_width; first >= 0;
       first -= block_width) {
    const auto [v, t] = block_at(q, ts, first);
    const Matrix copy = kept.block(0, 0, v.rows, v.columns);
    queue_.copy(v, copy);
    clear(first, first + v.columns);
    apply_by_all(*this, {copy, t}, false, q.block(first, first, v.rows, q.columns - first));
  }
}

void Large::apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b) const {
  const Matrix ts = make_all_t(*this, reflectors, tau);
  const int64_t blocks = divide_up(tau.rows, block_width);
  for (int64_t step = 0; step < blocks; ++step) {
    const int64_t first = (adjoint ? step : blocks - 1 - step) * block_width;
    apply_by_all(*this, block_at(reflectors, ts, first), adjoint, b.row_range(first, b.rows));
  }
}

}  // namespace towline::cpu

#include "core/backend/cpu/queue.hpp"

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "core/backend/cpu/blas.hpp"
#include "core/backend/cpu/interpreter.hpp"
#include "core/backend/cpu/loops.hpp"
#include "core/backend/cpu/lu.hpp"
#include "core/backend/cpu/stacks.hpp"
#include "core/backend/cpu/substitute.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

int64_t column_bytes(const Matrix& a) { return a.rows * size_of(a.type); }

}  // namespace

template <class Body>
void CpuQueue::in_ranges(int64_t count, int64_t bytes_each, const Body& body) const {
  constexpr int64_t worth_a_thread = 1 << 20;
  if (count * bytes_each <= worth_a_thread) return body(0, count);
  const int64_t length =
      round_up(divide_up(worth_a_thread, bytes_each), std::min<int64_t>(count, 16));
  platform::parallel_for(share_.threads, divide_up(count, length), [&](int64_t range) {
    body(range * length, std::min((range + 1) * length, count));
  });
}

void CpuQueue::transfer(Matrix source, Matrix destination) { copy_on_host(source, destination); }

void CpuQueue::copy(Matrix source, Matrix destination) {
  if (!destination.runs_down_columns()) {
    source = source.transposed();
    destination = destination.transposed();
  }
  in_ranges(source.columns, column_bytes(source), [&](int64_t begin, int64_t end) {
    copy_on_host(source.column_range(begin, end), destination.column_range(begin, end));
  });
}

void CpuQueue::fill(std::byte* data, int64_t bytes, uint8_t value) {
  std::memset(data, value, bytes);
}

void CpuQueue::gather_rows(Matrix source, const int32_t* order, Matrix destination) {
  dispatch(source.type, [&]<class T>(T) {
    in_ranges(source.columns, column_bytes(destination), [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        const T* const from = source.as<T>(0, j);
        T* const to = destination.as<T>(0, j);
        for (int64_t i = 0; i < destination.rows; ++i) to[i] = from[order[i]];
      }
    });
  });
}

void CpuQueue::evaluate(const Code* /*code*/, const formula::Program& program,
                        const formula::Sweep& sweep) {
  interpret(program, sweep, share_.threads);
}

void CpuQueue::measure_columns(Matrix a, ColumnSize* sizes) {
  dispatch(a.type, [&]<class T>(T) {
    in_ranges(a.columns, column_bytes(a), [&](int64_t begin, int64_t end) {
      std::vector<T> packed(a.row_stride == sizeof(T) ? 0 : a.rows);
      for (int64_t j = begin; j < end; ++j) {
        if (!packed.empty()) {
          copy_on_host(a.column_range(j, j + 1),
                       Matrix::column_major(packed.data(), a.type, a.rows, 1));
        }
        sizes[j] = measure(packed.empty() ? a.as<T>(0, j) : packed.data(), a.rows);
      }
    });
  });
}

void CpuQueue::measure_factors(Matrix lu, FactorColumn* columns) {
  dispatch(lu.type, [&]<class T>(T) {
    const int64_t n = lu.columns;
    std::vector<Real<T>> weights(n);
    in_ranges(n, column_bytes(lu) / 2, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        weights[j] = 1 + sum_of_magnitudes(lu.as<T>(j + 1, j), lu.rows - j - 1);
      }
    });
    in_ranges(n, column_bytes(lu) / 2, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        const T pivot = *lu.as<T>(j, j);
        columns[j] = {std::real(pivot), std::imag(pivot), weights[j],
                      largest_weighted(lu.as<T>(0, j), weights.data(), j + 1)};
      }
    });
  });
}

void CpuQueue::narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
                      Matrix single) {
  dispatch_double(a.type, [&]<class T>(T) {
    in_ranges(a.rows, a.columns * size_of(a.type), [&](int64_t begin, int64_t end) {
      for (int64_t j = 0; j < a.columns; ++j) {
        const int column_exponent = exponent_of(sizes[j].largest);
        for (int64_t i = begin; i < end; ++i) {
          const T value = *a.as<T>(i, j);
          const int exponent = column_exponent + (scale_rows ? row_exponents[i] : 0);
          *single.as<Single<T>>(i, j) =
              static_cast<Single<T>>(times_power_of_two(value, -exponent));
          if (!scale_rows && value != T{}) {
            row_exponents[i] =
                std::max(row_exponents[i], exponent_of(largest_part(value)) - exponent);
          }
        }
      }
    });
  });
}

void CpuQueue::multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                                   Matrix bound) {
  if (transpose != Transpose::none) a = a.transposed();
  dispatch_double(a.type, [&]<class T>(T) {
    in_ranges(a.rows, a.columns * size_of(a.type), [&](int64_t begin, int64_t end) {
      for (int64_t k = 0; k < x.columns; ++k) {
        multiply_rows(a.row_range(begin, end), transpose == Transpose::conjugate, x.as<T>(0, k),
                      y.as<T>(begin, k), bound.as<double>(begin, k));
      }
    });
  });
}

void CpuQueue::measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) {
  dispatch_double(residual.b.type, [&]<class T>(T) {
    for (int64_t k = 0; k < single.columns; ++k) {
      sizes[k] = measure_residual_column<T>(residual, k, single.as<Single<T>>(0, k));
    }
  });
}

void CpuQueue::add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                              Matrix x) {
  dispatch_double(x.type, [&]<class T>(T) {
    for (int64_t k = 0; k < x.columns; ++k) {
      for (int64_t i = 0; i < x.rows; ++i) {
        *x.as<T>(i, k) += static_cast<T>(*single.as<Single<T>>(i, k)) * sizes[k].unit * scales[i];
      }
    }
  });
}

void CpuQueue::factor_panel(Matrix a, Pivots pivots) { factor(a, pivots, share_); }

void CpuQueue::swap_rows(Matrix a, Pivots pivots) { cpu::swap_rows(a, pivots); }

void CpuQueue::solve_unit_lower(Matrix l, Matrix b) {
  blas::solve_triangular(l, Triangle::unit_lower, Transpose::none, b);
}

void CpuQueue::subtract_product(Matrix a, Matrix b, Matrix c, Workspace /*workspace*/) {
  blas::subtract_product(a, b, c);
}

void CpuQueue::solve_triangular(Matrix lu, Triangle triangle, Transpose transpose, Matrix x) {
  constexpr int64_t worth_threads = 1 << 22;  // multiplications
  if (lu.rows * lu.rows <= worth_threads / x.columns) {
    return blas::solve_triangular(lu, triangle, transpose, x);
  }
  if (x.columns <= most_in_substitution) return substitute(lu, triangle, transpose, x, share_);
  const int64_t ranges = round_up(divide_up(x.columns, 512), share_.threads);
  const int64_t width = round_up(divide_up(x.columns, ranges), 8);
  const auto caller = std::this_thread::get_id();
  platform::parallel_for(share_.threads, divide_up(x.columns, width), [&](int64_t range) {
    if (share_.heartbeat && std::this_thread::get_id() == caller) share_.heartbeat(0);
    blas::solve_triangular(lu, triangle, transpose,
                           x.column_range(range * width, std::min((range + 1) * width, x.columns)));
  });
}

void CpuQueue::solve_stack(const Systems& systems, Workspace /*workspace*/) {
  cpu::solve_stack(systems);
}

}  // namespace towline::cpu

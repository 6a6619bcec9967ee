// The leading axes of a call on stacks: broadcasting them, and cutting them into runs.
#pragma once

#include <initializer_list>
#include <vector>

#include "core/base/stack.hpp"
#include "core/runtime/job.hpp"

namespace towline::ops {

// An array's last `core` axes are a matrix, a vector or a scalar. Those before them count systems.
struct Stacked {
  const Array& array;
  int core;

  int rank() const { return array.rank - core; }
  Matrix first() const;
};

struct BatchShape {
  // By NumPy's rule.
  static BatchShape broadcast(std::initializer_list<Stacked> operands);

  int64_t count() const;
  // With these further axes, as an array that has no data.
  Array with(std::initializer_list<int64_t> core) const;
  // The system with this number in row-major order, as the caller would index it.
  std::string describe(int64_t index, int base) const;

  int rank = 0;
  std::array<int64_t, TOW_MAX_RANK> lengths{};
};

struct PlacedStack {
  Stack view;
  int gpu = on_host;

  Array array() const;
  Array operator[](int64_t index) const;
  PlacedStack range(int64_t begin, int64_t end) const { return {view.range(begin, end), gpu}; }
};

// Systems that lie at equal distances in every operand.
struct Run {
  PlacedStack a;
  PlacedStack b;
  PlacedStack x;
  int64_t first_index;
  int64_t index_step;

  int64_t count() const { return x.view.count; }
  int64_t index(int64_t system) const { return first_index + system * index_step; }
  Run range(int64_t begin, int64_t end) const {
    return {a.range(begin, end), b.range(begin, end), x.range(begin, end), index(begin),
            index_step};
  }
};

class Runs {
 public:
  // They go along the longest axis, or along one that repeats a at least `worth_sharing` times.
  Runs(const BatchShape& shape, Stacked a, Stacked b, Stacked x, int64_t worth_sharing);

  int64_t count() const;
  Run operator[](int64_t index) const;

  // With each run cut into parts of at most `most` systems.
  int64_t count_pieces(int64_t most) const { return count() * divide_up(first_.count(), most); }
  Run piece(int64_t most, int64_t index) const;

 private:
  struct Axis {
    int64_t length;
    std::array<int64_t, 4> strides;  // of a, b, x and the index
  };

  Run first_;
  std::vector<Axis> outer_;
};

}  // namespace towline::ops

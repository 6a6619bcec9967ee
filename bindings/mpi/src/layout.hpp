// The block-cyclic layout that both engines use.
#pragma once

#include <algorithm>
#include <cstdint>

namespace towline::mpi {

// Blocks of rows or columns, dealt to `parts` ranks in turn, as seen by the one numbered `part`.
struct Deal {
  int64_t block = 1;
  int parts = 1;
  int part = 0;

  // How many of the first `length` it holds, which is also the local number of the next.
  int64_t count(int64_t length) const {
    const int64_t round = block * parts;
    return length / round * block + std::clamp<int64_t>(length % round - part * block, 0, block);
  }
  bool holds(int64_t index) const { return index / block % parts == part; }
  int64_t global(int64_t local) const {
    return (local / block * parts + part) * block + local % block;
  }
};

// The ranks form a grid, as square as can be and no taller than wide, numbered down its columns.
// Up to four form one row, where the search for a pivot sends no message.
// A rank's share is one column-major array.
struct Layout {
  Layout(int64_t n, int64_t block, int ranks, int rank) : order(n) {
    int height = 1;
    for (int divisor = 2; ranks > 4 && divisor <= ranks / divisor; ++divisor) {
      if (ranks % divisor == 0) height = divisor;
    }
    down = {block, height, rank % height};
    across = {block, ranks / height, rank / height};
    rows = down.count(n);
    columns = across.count(n);
  }

  int64_t leading() const { return std::max<int64_t>(rows, 1); }

  // Columns in one call of fill: enough to spread its cost, and few enough to stay in the cache.
  int64_t tile_width() const {
    return std::min(columns, std::max<int64_t>(16, (1 << 17) / leading()));
  }

  int64_t order;
  Deal down;
  Deal across;
  int64_t rows = 0;
  int64_t columns = 0;
};

}  // namespace towline::mpi

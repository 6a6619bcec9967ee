// The order in which blocks take the tiles of a product.
#pragma once

#include "kernels/launch.cuh"

namespace towline::kernels {

struct Corner {
  int top;
  int left;
};

// They go through bands of rows, so that those running together share operands in the cache.
class Tiles {
 public:
  Tiles(const Matrix& c, int height, int width, int band)
      : height_(height),
        width_(width),
        band_(band),
        down_(to_int(divide_up(c.rows, height))),
        across_(to_int(divide_up(c.columns, width))),
        count_(to_int(int64_t{down_} * across_)) {}

  constexpr int count() const { return count_; }
  __device__ Corner corner(int tile) const {
    const int first = tile / (band_ * across_) * band_;
    const int place = tile - first * across_;
    const int rows = min(band_, down_ - first);
    return {(first + place % rows) * height_, place / rows * width_};
  }

 private:
  int height_;
  int width_;
  int band_;
  int down_;
  int across_;
  int count_;
};

}  // namespace towline::kernels

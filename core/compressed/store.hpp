// The memory of a compressed matrix: the device's while it has room, and then the host's, where
// kernels read it across the bus.
#pragma once

#include "core/transfer/source.hpp"

namespace towline {

// What is seldom read leaves the device's last half to what is read often.
enum class Read { often, seldom };

class TileStore {
 public:
  struct Segment {
    Block block;
    int gpu;
    std::byte* reached_at;  // by the queue's work
    int64_t bytes;
    Read read;
    int64_t used = 0;

    // All that is used, for a transfer.
    Placed words() const {
      return {Matrix::column_major(block.get(), Type::int32, used / 4, 1), gpu};
    }
  };

  // For about so many bytes, or many times more.
  TileStore(const Job& job, int64_t bytes);

  // Column-major without gaps, and zero. Only Queue::multiply_list may use it.
  AnyMatrix take(Job& job, Type type, int64_t rows, int64_t columns, bool halved, Read read);
  // A copy of a matrix on the host.
  AnyMatrix put(Job& job, const Matrix& a, Read read);
  // One of its own, all of which is used.
  const Segment& add_segment(Job& job, int64_t bytes, Read read);

  // The place among the segments of the one that holds it.
  size_t segment_of(const AnyMatrix& a) const;
  const std::vector<Segment>& segments() const { return segments_; }
  int64_t bytes() const;
  int64_t bytes_on_host() const;

 private:
  Segment& grow(Job& job, int64_t bytes, Read read);

  int64_t usual_bytes_;
  int64_t first_room_;
  std::vector<Segment> segments_;
  std::map<const std::byte*, size_t> by_address_;
  std::array<size_t, 2> open_{SIZE_MAX, SIZE_MAX};  // for each way of reading
};

}  // namespace towline

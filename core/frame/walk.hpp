// The walk over a stack in pieces, which threads and GPUs share. One matrix is a stack of one.
#pragma once

#include "core/frame/verdicts.hpp"

namespace towline {

// An array's last `core` axes are one member's matrix, vector or number.
struct Operand {
  const Array* given;
  int core;
  bool written;
  bool apart = false;            // see Operation::keeps_apart
  std::optional<Half> partly{};  // see Operation::keeps_other_triangle
  Array used{};                  // the given array, or a working copy
};

class Piece;
using Work = FunctionRef<void(Job&, const Piece&)>;

// For a back end that takes many members at once.
struct Batch {
  const char* method;
  Work work;
  // The bytes that it needs for each member, beside a copy of each operand that is out of reach.
  FunctionRef<int64_t(const Device&)> workspace;
  int64_t most = INT64_MAX;  // members in a piece
  // If it is only for a device that takes one of these.
  const SmallTask* task = nullptr;
  const SmallTask* far_task = nullptr;

  bool suits(const Device& device) const {
    return device.takes(*task) || (far_task != nullptr && device.takes(*far_task));
  }
};

// For members that all have the same matrix of `input`, where there are at least so many.
struct Sharing {
  const Array& input;
  int64_t least;
  Work work;
};

// The ways in which an operation can be done. The last that suits is taken.
struct Routes {
  Work each;  // for one member. It alone says what is wrong with one.
  std::optional<Batch> batch{};
  std::optional<Batch> small{};
  std::optional<Sharing> sharing{};
};

struct Walk {
  // In turn on these devices, which are the job's or others like it.
  void run(Job& job, std::span<DeviceState* const> devices);

  const Array& shape;
  std::span<const Operand> operands;
  const Routes& routes;
  Verdicts verdicts;
};

// Members that lie at equal distances in every operand.
class Piece {
 public:
  // `run` has a track for each operand, and one for the index. Without it, there is no stack.
  Piece(Walk& walk, const Sweep* run)
      : walk_(&walk),
        operands_(walk.operands),
        run_(run),
        given_run_(run),
        count_(run != nullptr ? run->shape[0] : 1) {}

  int64_t count() const { return count_; }
  // A member's number in the row-major order of the whole stack.
  int64_t index(int64_t member = 0) const;
  Piece range(int64_t begin, int64_t end) const;
  Piece member(int64_t place) const { return range(place, place + 1); }

  // The first member's part of an array that the operation was told of.
  Array operator[](const Array& whole) const;
  std::optional<Array> operator[](const std::optional<Array>& whole) const {
    return whole ? std::optional((*this)[*whole]) : std::nullopt;
  }
  // Where a member's part lies in the array itself, which tells one matrix of it from another.
  const std::byte* address(const Array& whole, int64_t member = 0) const;
  // All the members' parts, as an array of rank 3.
  Array all(const Array& whole) const;
  // The same for vectors or numbers, as the columns of a matrix.
  Placed columns(const Array& whole) const;

  // Does one member's work. If that throws NeedsDouble, it does it again on wider copies.
  void in_enough_precision(Job& job, Work work) const;
  // What `work` warns of counts for every member. If their data make it fail, they get NaN, the
  // result is false, and the walk goes on.
  bool attempt(Job& job, FunctionRef<void()> work) const;
  // Ends a batch: `write` gives the outputs of the members in a range. Those that are in doubt
  // are done again by the route for one, on the CPU, from inputs that are still intact.
  void deliver(Job& job, FunctionRef<bool(int64_t)> is_doubted,
               FunctionRef<void(int64_t begin, int64_t end)> write) const;
  // The same for a list in ascending order.
  void deliver_listed(Job& job, std::span<const int64_t> doubted,
                      FunctionRef<void(int64_t begin, int64_t end)> write) const;

 private:
  size_t track_of(const Array& whole) const;
  void redo(Job& job, std::span<const int64_t> members) const;

  Walk* walk_;
  std::span<const Operand> operands_;
  const Sweep* run_;
  const Sweep* given_run_;  // which `run_` is, unless some operands have been copied
  int64_t first_ = 0;
  int64_t count_;
};

}  // namespace towline

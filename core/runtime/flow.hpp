// Tiles that pass through a few slots of a device's memory, ahead of the work or behind it.
//
// A tile lies in its slot as it does at home: column-major, or the transpose of that. Only the
// job's own queue may use it.
#pragma once

#include <functional>
#include <vector>

#include "core/runtime/ferry.hpp"
#include "core/runtime/transfer.hpp"

namespace towline {

// The bytes that a job can count on allocating, in a few blocks. It may stop looking at `wanted`.
int64_t room_for(const Job& job, int64_t wanted = INT64_MAX);
// For a message.
std::string describe_room(const Job& job, int64_t room);

// A matrix without gaps that has the model's shape and order.
Matrix packed_at(std::byte* data, const Matrix& model);

// Used in turn.
class Slots {
 public:
  struct Slot {
    std::byte* data = nullptr;
    Ferry::Berth* berth = nullptr;
    Matrix tile{};
    bool under_way = false;
  };

  static int64_t bytes(int64_t count, int64_t tile_bytes) {
    return count * round_up(tile_bytes, 256);
  }

  Slots(Ferry& ferry, Ferry::Way way, int64_t count, int64_t tile_bytes);

  int64_t count() const { return std::ssize(slots_); }
  // Lays out a tile that is shaped like `home`.
  Matrix shape(int64_t index, const Matrix& home);
  // Starts the copy between a tile and its home.
  void move(int64_t index, const Placed& home);
  Matrix await(int64_t index);

 private:
  Slot& at(int64_t index) { return slots_[index % count()]; }

  Ferry& ferry_;
  Ferry::Way way_;
  std::vector<Slot> slots_;
};

class Inflow {
 public:
  // The latest `kept` tiles stay, and the other slots fill ahead of need.
  Inflow(Ferry& ferry, int64_t slots, int64_t tile_bytes, int64_t kept = 1)
      : slots_(ferry, Ferry::Way::up, slots, tile_bytes), kept_(kept) {}

  // Starts a series, once the one before has all been taken. `home` is asked for each tile in turn,
  // just before that is read.
  void begin(int64_t count, std::function<Placed(int64_t)> home);
  Matrix next();

 private:
  void start_before(int64_t end);

  Slots slots_;
  int64_t kept_;
  int64_t count_ = 0;
  std::function<Placed(int64_t)> home_;
  int64_t started_ = 0;
  int64_t taken_ = 0;
};

class Outflow {
 public:
  Outflow(Ferry& ferry, int64_t slots, int64_t tile_bytes)
      : slots_(ferry, Ferry::Way::down, slots, tile_bytes) {}

  // A place for the tile, which `send` takes home after the work queued by then.
  Matrix reserve(const Placed& home);
  void send() { slots_.move(sent_++, home_); }

  int64_t sent() const { return sent_; }
  // Waits until the first `count` tiles are home.
  void await(int64_t count);

 private:
  Slots slots_;
  Placed home_;
  int64_t sent_ = 0;
  int64_t arrived_ = 0;
};

}  // namespace towline

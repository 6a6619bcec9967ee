// One task's work on one device.
#pragma once

#include <map>

#include "core/runtime/task.hpp"

namespace towline {

// A column-major matrix in a job's memory.
struct StoredMatrix {
  Matrix view;
  Block block;  // empty where the memory is the caller's
};

// Binds the thread to the device and lends it queues. Whichever way the work ends, the queues are
// drained before any memory goes back.
class Job : Immovable {
 public:
  Job(Task& task, DeviceState& state);
  Job(Task& task, int gpu) : Job(task, DeviceState::on(gpu)) {}
  ~Job();

  Task& task() const { return task_; }
  Outcome& outcome() const { return task_.outcome; }
  Progress& progress() const { return task_.progress; }
  int threads() const { return task_.threads(); }
  // An index as messages give it.
  int64_t place(int64_t index) const { return index + task_.index_base; }

  DeviceState& state() const { return state_; }
  Device& device() const { return state_.device(); }
  int gpu() const { return state_.gpu(); }
  bool on_cpu() const { return gpu() == on_host; }

  Queue& queue(QueueSet::Role role = QueueSet::main);
  // One that this job has not used yet.
  Event& event();

  // The job holds the block until `collect` or its own end; keep the result to hold it longer.
  Block allocate(int64_t bytes);
  template <class T>
  T* allocate(int64_t count) {
    return reinterpret_cast<T*>(allocate(count * int64_t{sizeof(T)}).get());
  }
  // Room for `spare` more columns follows the matrix.
  StoredMatrix matrix(Type type, int64_t rows, int64_t columns, int64_t spare = 0);
  // A workspace that the work can do without. Where there is no room, the outcome says so.
  Workspace spare(int64_t bytes);
  // Holds a block that queued work reads, as if it were the job's own.
  void hold(Block block) { held_.push_back(std::move(block)); }
  // The object that this job keeps for `key`, made from both on first need. It ends with the job,
  // after the queues have been drained.
  template <class T, class Key>
  T& attachment(const Key& key) {
    std::shared_ptr<void>& held = attachments_[&key];
    if (!held) held = std::make_shared<T>(*this, key);
    return *static_cast<T*>(held.get());
  }
  // For data in passing on the main queue: each request may get the memory of the one before.
  std::byte* transfer_buffer(int64_t bytes);
  // The bytes that it can count on allocating, in a few blocks. It may stop looking at `wanted`.
  int64_t room(int64_t wanted = INT64_MAX) const;
  std::string describe_room(int64_t room) const;

  // Must come before a change to what may be the caller's memory. Transfers see to it themselves.
  void before_writing(Extent extent) const {
    if (task_.exposes(extent)) ++task_.writes_to_inputs;
  }

  // Reports the fraction once the queue has done what it had at the last such report. The host thus
  // stays one step ahead, so that progress is real and cancelling is prompt.
  void keep_pace(Queue& queue, double fraction);

  void finish();
  // Whether no queue has been asked for since `finish`.
  bool finished() const { return finished_; }
  // Finishes, and lets go of the blocks.
  void collect();

 private:
  Task& task_;
  DeviceState& state_;
  Binding binding_;
  std::list<QueueSet> borrowed_;
  std::array<Queue*, QueueSet::roles> used_{};  // the others are idle
  size_t events_used_ = 0;
  Event* last_step_ = nullptr;
  bool finished_ = false;
  std::vector<Block> held_;
  Workspace transfer_buffer_;
  std::map<const void*, std::shared_ptr<void>> attachments_;
};

}  // namespace towline

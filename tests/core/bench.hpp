// Runs single operations of a GPU's queue on copies of host arrays.
#pragma once

#include <cstdint>
#include <vector>

#include "core/transfer/copy.hpp"
#include "tests/support/arrays.hpp"

namespace test {

using Shapes = std::vector<std::pair<int64_t, int64_t>>;

// In the units of reference.hpp, in which the CPU's errors stay below 2.
constexpr double kRounding = 8;

towline::Matrix matrix_of(const tow_array& array);

class Bench {
 public:
  Bench();

  towline::Job& job() { return job_; }
  towline::Queue& queue() { return job_.queue(); }
  towline::Workspace workspace(int64_t bytes) { return {job_.allocate(bytes).get(), bytes}; }

  // A copy on the GPU, with the same strides and the same bytes around it.
  towline::Matrix put(const Array& array);
  // Copies all of that back.
  void take(const towline::Matrix& copy, const Array& array);

  template <class Record>
  Record* put(const std::vector<Record>& records) {
    auto* const copy = job_.allocate<Record>(std::ssize(records));
    towline::send(job_, records, copy);
    return copy;
  }
  template <class Record>
  std::vector<Record> take(const Record* records, int64_t count) {
    return towline::fetch(job_, records, count);
  }

 private:
  towline::Task task_;
  towline::Job job_;
};

}  // namespace test

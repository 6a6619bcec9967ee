// Moving a matrix between any two memories.
#pragma once

#include <vector>

#include "core/runtime/job.hpp"

namespace towline {

struct Placed {
  Matrix view;
  int gpu = on_host;
};

inline Placed place_of(const Array& array) { return {array.matrix(), array.gpu}; }

// The matrices have one shape and type, any strides, and do not overlap. A host destination is
// complete on return; one on the job's GPU is complete in the order of the job's queue.
// Returns whether the data went through the staging ring.
bool transfer(Job& job, Placed source, Placed destination);

// Plain records, which travel as 32-bit words.
template <class Record>
Matrix as_words(const Record* records, size_t count) {
  return Matrix::column_major(records, Type::int32,
                              static_cast<int64_t>(count * sizeof(Record) / 4), 1);
}

template <class Record>
std::vector<Record> fetch(Job& job, const Record* records, int64_t count) {
  std::vector<Record> result(count);
  transfer(job, {as_words(records, count), job.gpu()}, {as_words(result.data(), count)});
  return result;
}

template <class Record>
void send(Job& job, const std::vector<Record>& records, Record* destination) {
  transfer(job, {as_words(records.data(), records.size())},
           {as_words(destination, records.size()), job.gpu()});
}

// A contiguous matrix in host memory that is freed with its last owner.
StoredMatrix allocate_on_host(const Call& call, Type type, int64_t rows, int64_t columns);

}  // namespace towline

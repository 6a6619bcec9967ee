// Copies between any two memories, with any strides. A host destination is complete on return, and
// one on the job's GPU in the order of the job's queue.
#pragma once

#include "core/transfer/source.hpp"

namespace towline {

// The two have one shape and type, and do not overlap. Returns whether the ring was needed.
bool transfer(Job& job, Placed source, Placed destination);
// The same for any rank. It does nothing for an array and itself, and writes a repeat once.
bool transfer(Job& job, const Array& source, const Array& destination);

// Into the job's memory.
void load(Job& job, const Source& source, Matrix destination);
// A column-major copy.
StoredMatrix load(Job& job, const Source& source);
inline void store(Job& job, Matrix result, const Array& output) {
  transfer(job, {result, job.gpu()}, place_of(output));
}
// The same, but a download that fails half-way takes no input with it.
void store_whole(Job& job, Matrix result, const Array& output);

// How many of a matrix's columns make a block that is small beside the job's memory.
int64_t columns_in_passing(const Job& job, const Matrix& a);
// Calls body(block, its first column) with aligned host views of a few columns each: of the matrix
// itself where it lies so, and otherwise of copies.
void each_block_on_host(Job& job, const Source& a, FunctionRef<void(Matrix, int64_t)> body);
// Copies between the two precisions of a real or a complex type.
void convert(Job& job, const Placed& source, const Placed& destination);
// The same on the device, for two real or two complex matrices.
void convert(Queue& queue, const AnyMatrix& source, const AnyMatrix& destination);

// Room without gaps, which the job holds, in the memory of this GPU or the host. Its axes are in
// the model's order, and what the model repeats, it repeats.
Array room_like(Job& job, const Array& model, int gpu);
// The same, holding the array's values.
Array working_copy(Job& job, const Array& array, int gpu);
// The array itself if the job's queue can work on it there, or else one of those two.
Array within_reach(Job& job, const Array& array, bool read = true);
bool is_within_reach(const Job& job, const Array& array);

// Entries of any type, column after column.
using Numbers = std::vector<std::complex<double>>;
Numbers fetch_numbers(Job& job, Placed source);
inline Numbers fetch_numbers(Job& job, Matrix own) { return fetch_numbers(job, {own, job.gpu()}); }
std::vector<double> fetch_reals(Job& job, Matrix own);
void send_numbers(Job& job, const Numbers& values, Placed destination);

// Plain records in the job's memory, which travel as 32-bit words.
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

}  // namespace towline

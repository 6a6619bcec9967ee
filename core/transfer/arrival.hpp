// A matrix that reaches the device a slab of columns at a time, so that work on the first
// columns can start while the rest are on their way.
#pragma once

#include "core/transfer/bus.hpp"
#include "core/transfer/copy.hpp"

namespace towline {

class Arrival : Immovable {
 public:
  enum class Part {
    none,   // the source is used where it lies
    lower,  // what lies above the diagonal is then unspecified
    whole
  };

  static Part part_to_copy(const Job& job, const Source& a, bool usable_as_it_is) {
    return usable_as_it_is && a.is_within_reach(job) ? Part::none : Part::whole;
  }

  // Starts making a column-major copy.
  Arrival(Job& job, const Source& source, Part part = Part::whole);

  const StoredMatrix& matrix() const { return matrix_; }
  // Whether asking for fewer columns saves any waiting.
  bool gradual() const { return width_ > 0; }
  // Makes the job's queue wait for the first `columns`.
  void await(int64_t columns);

 private:
  Region slab(int64_t index) const;
  Matrix landing(const Region& slab) const;

  Job& job_;
  Source source_;
  bool lower_;
  StoredMatrix matrix_;
  int64_t width_ = 0;
  bool by_rows_ = false;
  int64_t slabs_placed_ = 0;
  std::optional<Copier> copier_;
  std::vector<Copier::Channel*> channels_;  // one for each slab
};

}  // namespace towline

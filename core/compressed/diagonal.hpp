// The LU of one tile on the diagonal, and how well it is conditioned.
#pragma once

#include "core/compressed/work.hpp"

namespace towline {

struct DiagonalLu {
  // Row numbers that apply its interchanges, and then as many that undo them.
  std::vector<int32_t> orders;
  double largest;  // of its entries
  double size;     // of its columns
  double least;    // about its smallest singular value; zero if it is not finite
};

class DiagonalFactorer {
 public:
  DiagonalFactorer(Job& job, Type type, int64_t widest);

  // In place.
  DiagonalLu factor(Matrix tile);

 private:
  Job& job_;
  int32_t* pivots_;
  Matrix probes_;  // a random column, and room for two
  Reused sizes_{job_};
};

}  // namespace towline

// Compressing tiles by random sketches, many at a time.
//
// A round multiplies each tile by 32 random columns, projects it on what those span, and keeps the
// directions that are above the cut. A tile that may have more is rid of those, and stays for the
// next round. The others make way for new ones.
#pragma once

#include "core/compressed/gram.hpp"
#include "core/compressed/work.hpp"

namespace towline {

// The tile `entries` - `left` `right`^T, which is never formed unless it does not compress.
struct Sheet {
  int64_t number = 0;
  Matrix entries;
  Matrix left;
  size_t side = 0;  // which `right` it has
};

// A sheet as x y^T, where the columns of x have length 1.
struct Compressed : Sheet {
  // Appends the copies that put x and y in their places. For a dense one, y is its transpose.
  void gather(List& list, const AnyMatrix& x, const AnyMatrix& y) const;

  bool dense = false;  // `entries` then holds it
  int64_t rank = 0;
  double size = 0;   // about its 2-norm
  double error = 0;  // if it is bounded: no less than the Frobenius norm of what was dropped
  std::vector<std::array<Matrix, 2>> pieces{};
};

// Tiles of one width.
struct Sheets {
  struct Shape {
    int64_t rows;
    size_t side;
  };

  int64_t width;
  std::vector<Shape> shapes;
  std::array<Matrix, 2> right;
  double cut;  // the singular value below which a direction is dropped
  FunctionRef<void(std::span<const Sheet>)> fill;
  // Must queue all its use of their memory.
  FunctionRef<void(std::span<const Compressed>)> keep;
  // Must throw.
  FunctionRef<void(const Sheet&)> refuse_not_finite;
};

class Sketcher : Immovable {
 public:
  static constexpr int64_t width = 32;  // of a sketch

  struct Plan {
    Type type;
    int64_t widest;
    int64_t most_at_once;
    bool bounds_errors;
    bool may_give_up;    // with DoesNotCompress, if the first column of tiles gains too little
    double dense_bytes;  // of all the tiles that are to be kept, if none compressed
  };

  Sketcher(Job& job, const Plan& plan);

  void compress(const Sheets& sheets);
  // Room for a `left`, between calls.
  Matrix spare(int64_t rows, int64_t columns) { return slots_.matrix(plan_.type, rows, columns); }
  // Random entries.
  Matrix noise(int64_t rows, int64_t columns) const;

 private:
  struct Slot : Compressed {
    int64_t place = 0;
    double cut = 0;
    double squares = 0;   // an estimate, of all that is left
    int64_t spanned = 0;  // directions in this round, of which
    int64_t found = 0;    // so many are kept
    bool done = false;
  };

  void admit(const Sheets& sheets, int64_t& next);
  void sketch(const Sheets& sheets);
  void project(const Sheets& sheets);
  void split(const Sheets& sheets);
  void retire(const Sheets& sheets);
  void judge_first_column() const;
  void decide(Slot& slot, const Matrix& products, const Matrix& mixtures) const;
  // Takes the slots' small matrices to the host, and what `body` makes of them back.
  void on_host(int64_t count, FunctionRef<void(Slot&, Matrix given, Matrix made)> body);
  void run(List& list, Type arithmetic);

  Matrix thin(const Slot& slot, int64_t which, int64_t rows, int64_t columns) const;
  Matrix small(const Matrix& all, const Slot& slot, int64_t rows, int64_t columns,
               int64_t which = 0) const;
  std::array<Matrix, 2> take_piece();

  Job& job_;
  Plan plan_;
  Type wide_;
  int64_t leading_;
  int64_t slot_bytes_ = 0;
  int64_t bytes_ = 0;  // for all the slots
  int64_t capacity_ = 0;
  int64_t rounds_ = 0;
  int64_t seen_ = 0;
  int64_t dense_ = 0;
  double shares_ = 0;  // of their entries, that the tiles which were seen keep
  Reused slots_{job_};
  Reused sums_{job_};
  Reused sizes_{job_};
  Matrix noise_;
  Matrix thin_;
  Matrix products_;
  Matrix mixtures_;
  std::vector<std::complex<double>> host_room_;
  std::vector<Slot> active_;
  std::vector<Matrix> free_pieces_;
};

}  // namespace towline

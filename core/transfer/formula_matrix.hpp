// A matrix whose entries are a formula: any block of it, and its products.
#pragma once

#include <map>

#include "core/transfer/formula_run.hpp"

namespace towline {

// The triangle that is read of a square matrix, and what it implies for the other.
struct Mirror {
  Half half;
  bool hermitian;
};

// Some rows or columns of a matrix, counted from 0, and what each is multiplied by.
struct Lines {
  const int64_t* places;
  const double* scales;

  Lines from(int64_t first) const { return {places + first, scales + first}; }
};

// It has its own copies of the names, scalars and arrays in the host's memory, and so belongs to no
// device. Copies of it share them, and any number of threads may use it at once.
class FormulaMatrix {
 public:
  // The text must end in an expression, and assign to no given name. It counts from the task's
  // index base. Arrays may be in any memory, and any work that writes them must have finished.
  FormulaMatrix(Task& task, std::string_view text, std::span<const formula::Argument> arguments,
                int64_t rows, int64_t columns);

  int64_t rows() const { return bound_.shape.shape[0]; }
  int64_t columns() const { return bound_.shape.shape[1]; }
  // That of the expression, or float64 if that is not floating.
  Type type() const;
  // A warning about the text, or nothing.
  const std::string& doubt() const { return bound_.program.doubt; }
  // The nanoseconds that one entry takes on one core, roughly.
  double cost() const { return cost_; }
  // Of its arrays, which cross the bus once for each PlacedMatrix on a GPU.
  int64_t bytes() const;

  // From these it can be made again. Arrays that no entry depends on hold zeros.
  const std::string& text() const { return storage_->text; }
  std::span<const formula::Argument> arguments() const { return storage_->arguments; }
  int index_base() const { return bound_.index_base; }

  std::optional<Mirror> mirror{};

 private:
  friend class PlacedMatrix;

  struct Storage {
    std::string text;
    std::vector<formula::Argument> arguments;
    std::vector<std::string> names;
    std::vector<std::vector<formula::Number>> arrays;
  };

  std::shared_ptr<const Storage> storage_;
  formula::Bound bound_;
  double cost_ = 0;
};

// The same on one job's device. It must not outlive the job, and the queues that it has used must
// have finished before it ends. Blocks and vectors may have any floating type that can hold the
// entries' kind; the arithmetic of an entry has the text's own types.
class PlacedMatrix : Immovable {
 public:
  // Brings the arrays there, and finishes the job's queues.
  PlacedMatrix(Job& job, const FormulaMatrix& matrix);

  // Queues the block that starts at this row and column, counted from 0, and does not wait. It is
  // in the device's memory and aligned, with any strides. The first call for a type compiles. An
  // entry has the same bits in any block.
  void fill(Queue& queue, int64_t row, int64_t column, Matrix block);
  // The same for lists in the device's memory. The bits may differ from those of a whole block.
  void fill(Queue& queue, Lines rows, Lines columns, Matrix block);
  // y = op(a) x on the job's queue, with at most one tile of entries stored. x and y are apart in
  // the device's memory, column-major and of one type. Reports progress, and checks.
  void multiply(Transpose transpose, Matrix x, Matrix y);
  // Fails if a subscript was out of range, which leaves an entry arbitrary. Any other queue than
  // the job's main one must have finished filling.
  void check() { run_.check(); }

 private:
  struct Filler {
    formula::Bound bound;
    const Code* code = nullptr;
  };

  Filler& filler_for(Type type, bool listed = false);
  void run(Queue& queue, Filler& filler, std::vector<Track> tracks, Matrix block);
  void multiply_as_sums(Transpose transpose, Matrix x, Matrix y);
  void multiply_in_tiles(Transpose transpose, Matrix x, Matrix y);

  Job& job_;
  const FormulaMatrix matrix_;
  FormulaRun run_;
  FormulaRun products_;
  formula::Bound entries_;  // as parsed, on the arrays in their places
  std::map<std::pair<Type, bool>, Filler> fillers_;
};

}  // namespace towline

// The order of a factorization's steps, and the queues that they run on.
#pragma once

#include "core/runtime/job.hpp"

namespace towline {

// Where the columns come from.
struct ColumnSupply {
  // Whether they come a few at a time. Otherwise all are asked for at once.
  bool gradual = false;
  // Makes the columns in [begin, end) ready on the job's queue. False abandons the factorization.
  std::function<bool(int64_t begin, int64_t end)> admit{};
  // Whether the first panel may be overwritten while the other columns are being admitted.
  bool meanwhile = false;
};

// The steps of one kind of factorization, on one matrix.
class Elimination : Immovable {
 public:
  struct Columns {
    int64_t begin;
    int64_t end;
    int64_t width() const { return end - begin; }
  };
  // A queue, and the workspace of its products.
  struct Worker {
    Queue& queue;
    Workspace workspace;
  };

  explicit Elimination(Matrix a) : a_(a) {}
  virtual ~Elimination() = default;

  virtual void factor_panel(const Worker& on, Columns panel) const = 0;
  // These two are called for columns to the panel's right, which may be none.
  virtual void solve_for_u(const Worker& on, Columns panel, Columns target) const = 0;
  virtual void subtract_product(const Worker& on, Columns panel, Columns target) const = 0;

  void update_columns(const Worker& on, Columns panel, Columns target) const {
    solve_for_u(on, panel, target);
    subtract_product(on, panel, target);
  }

  // False if the supply abandoned it.
  bool run(Job& job, const Blocking& blocking, Workspace workspace,
           const ColumnSupply& supply = {}) const;

 protected:
  Matrix beside(Columns panel, Columns columns) const {
    return a_.block(panel.begin, columns.begin, panel.width(), columns.width());
  }
  Matrix below(int64_t top, Columns columns) const {
    return a_.block(top, columns.begin, a_.rows - top, columns.width());
  }

 private:
  Matrix a_;
};

// The device's choice, unless the tuning has another.
Blocking choose_blocking(const Job& job, const Matrix& a, bool refined);

inline int64_t first_half(int64_t width, int64_t unit) {
  return round_up(divide_up(width, 2), unit);
}

}  // namespace towline

#include "solve.hpp"

#include <cstring>
#include <optional>

#include "condition.hpp"
#include "engine.hpp"
#include "survey.hpp"

namespace towline::mpi {
namespace {

// Starting and ending NCCL and cuSOLVERMp takes 0.5 to 1.3 s on an H100, in which a few cores solve
// a complex128 system of about this order.
constexpr int64_t smallest_for_gpus = 4096;

template <class T>
class Solver {
 public:
  Solver(Team& team, const Request& request, Caller& caller, Outcome& outcome)
      : team_(team), request_(request), caller_(caller), outcome_(outcome), n_(request.order) {}

  void run() {
    read_sides();
    caller_.report(0);
    if (n_ == 0) {
      outcome_.device = "cpu";
      outcome_.reason = "the system is empty";
      if (request_.checks()) outcome_.rcond = 1;
      return;
    }
    choose_engine();
    fill_share();
    caller_.report(0.5);
    turn_.take(team_);
    factor();
    x_ = b_;
    apply_inverse(x_, false);
    if (request_.checks()) estimate_rcond();
    team_.meet();
    const Layout layout = engine_->layout;
    engine_.reset();
    turn_.give_up();
    if (request_.checks()) judge(layout);
    caller_.report(0.99);
    team_.meet();
    request_.write_x(x_.data());
  }

 private:
  static constexpr Wide epsilon = std::numeric_limits<Real<T>>::epsilon();

  std::span<const T> column(const std::vector<T>& columns, int64_t k) const {
    return std::span(columns).subspan(k * n_, n_);
  }
  int64_t place(int64_t index) const { return index + request_.options.index_base; }

  // The probe for rcond is one more column of b.
  void read_sides() {
    const int64_t sides = request_.sides + (request_.checks() ? 1 : 0);
    require_room(team_, 3.0 * n_ * sides * sizeof(T), "the copies of b and x");
    b_.resize(n_ * sides);
    x_.resize(n_ * sides);
    request_.read_b(team_, std::as_writable_bytes(std::span(b_).first(n_ * request_.sides)));
    const auto bad = std::ranges::find_if_not(b_, is_finite<T>) - b_.begin();
    if (request_.checks() && bad < std::ssize(b_)) {
      fail(TOW_ERROR_NOT_FINITE, "b holds a NaN or an infinity at row ", place(bad % n_),
           request_.b->rank == 1 ? "" : text(", column ", place(bad / n_)));
    }
  }

  void start(decltype(cpu_engine) make) {
    engine_.reset();
    team_.together([&] {
      engine_ = make(team_, request_);
      engine_->prepare(team_);
    });
  }

  void choose_engine() {
    const Wish wish = request_.wish;
    std::string why = wish == Wish::cpu ? "cpu was asked for" : "cuda was asked for";
    if (wish != Wish::automatic) {
      start(wish == Wish::cpu ? cpu_engine : gpu_engine);
    } else if (n_ < smallest_for_gpus && has_cpu_engine) {
      why = "the problem is too small to gain from GPUs";
      start(cpu_engine);
    } else {
      why = "each rank has a GPU";
      try {
        start(gpu_engine);
      } catch (const SharedFailure& failure) {
        constexpr std::array causes{TOW_ERROR_DEVICE, TOW_ERROR_DEVICE_LOST,
                                    TOW_ERROR_OUT_OF_MEMORY};
        if (!has_cpu_engine || std::ranges::count(causes, failure.status) == 0) throw;
        why = text("the GPUs could not be used: ", failure.message.data());
        start(cpu_engine);
      }
    }
    const Layout& layout = engine_->layout;
    outcome_.device = engine_->device();
    outcome_.reason =
        text("rank ", team_.rank(), " of ", team_.size(), " holds ",
             Bytes{static_cast<double>(layout.rows * layout.columns * sizeof(T))}, "; ", why);
  }

  // Has fill write each tile of the share to `room(first column)`, then calls `use` on it.
  template <class Room, class Use>
  void for_each_tile(const Layout& layout, const Room& room, const Use& use) {
    if (layout.rows == 0) return;
    std::vector<int64_t> rows(layout.rows);
    std::vector<int64_t> columns(layout.columns);
    for (int64_t i = 0; i < layout.rows; ++i) rows[i] = place(layout.down.global(i));
    for (int64_t j = 0; j < layout.columns; ++j) columns[j] = place(layout.across.global(j));
    for (int64_t first = 0; first < layout.columns; first += layout.tile_width()) {
      const int64_t width = std::min(layout.tile_width(), layout.columns - first);
      void* const tile = room(first);
      // An entry that fill leaves unwritten is then a NaN, and is reported.
      if (request_.checks()) std::memset(tile, 0xFF, layout.rows * width * sizeof(T));
      caller_.fill(rows, std::span(columns).subspan(first, width), tile);
      use(first, width, static_cast<const T*>(tile));
      team_.listen();
    }
  }

  void fill_share() {
    const Layout& layout = engine_->layout;
    if (request_.checks()) survey_.emplace(layout);
    const auto use = [&](int64_t first, int64_t width, const T* tile) {
      for (int64_t j = 0; j < width && survey_; ++j) {
        const T* const entries = tile + j * layout.rows;
        if (survey_->add(first + j, entries)) continue;
        const auto row = std::find_if_not(entries, entries + layout.rows, is_finite<T>) - entries;
        fail(TOW_ERROR_NOT_FINITE, "a holds a NaN or an infinity at row ",
             place(layout.down.global(row)), ", column ", place(layout.across.global(first + j)),
             ", or fill did not write that entry");
      }
      engine_->keep_tile(first, width);
      caller_.report(0.5 * static_cast<double>(first + width) / layout.columns);
    };
    for_each_tile(layout, [&](int64_t first) { return engine_->tile(first); }, use);
    if (!survey_) return;
    norm_ = survey_->norm(team_);
    // A probe of this size keeps both its solution and that solution's products with a in range.
    const int limit = std::numeric_limits<Real<T>>::max_exponent / 2 - 4;
    const int exponent = norm_ > 0 ? std::clamp(std::ilogb(norm_) / 2, -limit, limit) : 0;
    for (int64_t i = 0; i < n_; ++i) {
      b_[request_.sides * n_ + i] = static_cast<Real<T>>(std::ldexp(random_weight(0, i), exponent));
    }
  }

  void factor() {
    const Layout& layout = engine_->layout;
    team_.meet();
    engine_->factor();
    std::vector<T> pivots(n_);
    for (int64_t j = 0; j < n_; j += layout.down.block) {
      if (!layout.down.holds(j) || !layout.across.holds(j)) continue;
      engine_->read_diagonal(layout.down.count(j), layout.across.count(j),
                             std::min(layout.down.block, n_ - j), &pivots[j]);
    }
    team_.add(std::span(pivots));
    for (int64_t j = 0; j < n_; ++j) {
      if (pivots[j] == T{}) {
        outcome_.failed_pivot = j + 1;
        fail_on_all(TOW_ERROR_SINGULAR, "a is singular: the pivot in column ", place(j),
                    " is zero");
      }
      if (request_.checks() && !is_finite(pivots[j])) {
        fail_on_all(TOW_ERROR_OVERFLOW, "the factors of a overflow in column ", place(j),
                    "; scale a towards 1, or use a wider type");
      }
    }
  }

  // For what every rank finds. Their words may differ, since each has its own index base.
  template <class... Parts>
  [[noreturn]] void fail_on_all(tow_status status, const Parts&... parts) {
    fail<SharedFailure>(
        status, team_.of_first_rank(Finding(status, text(parts...).c_str())).message.data());
  }

  // Every rank has all of these columns, before and after.
  void apply_inverse(std::span<T> columns, bool adjoint) {
    const Layout& layout = engine_->layout;
    const int64_t sides = std::ssize(columns) / n_;
    for (int64_t first = 0; first < sides; first += engine_->most_sides()) {
      const int64_t width = std::min(engine_->most_sides(), sides - first);
      const std::span<T> whole = columns.subspan(first * n_, width * n_);
      const int64_t own = layout.across.count(width);
      std::vector<T> share(std::max<int64_t>(layout.rows * own, 1));
      const auto for_each_entry = [&](const auto& visit) {
        for (int64_t j = 0; j < own; ++j) {
          T* const full = &whole[layout.across.global(j) * n_];
          for (int64_t i = 0; i < layout.rows; ++i) {
            visit(share[j * layout.rows + i], full[layout.down.global(i)]);
          }
        }
      };
      for_each_entry([](T& part, T& entry) { part = entry; });
      team_.meet();
      engine_->solve(adjoint, width, share.data());
      std::ranges::fill(whole, T{});
      for_each_entry([](T& part, T& entry) { entry = part; });
      team_.add(whole);
    }
  }

  void estimate_rcond() {
    const auto probe = column(b_, request_.sides);
    const auto solved = column(x_, request_.sides);
    const auto solve = [&](std::span<T> vector, bool adjoint) { apply_inverse(vector, adjoint); };
    const Wide inverse_norm =
        engine_->solves_adjoint()
            ? climb_to_largest_column(probe, solved, 1 / (epsilon * norm_), solve)
            : bisect_to_large_column(probe, solved, solve);
    outcome_.rcond = static_cast<double>(std::min<Wide>(1, 1 / (norm_ * inverse_norm)));
  }

  void judge(const Layout& layout) {
    // The promise is a residual below 30 of these units times sqrt(n) in the 1-norm, and so holds
    // if it is below 30 in the 2-norm. An estimate is 10 times too low about once in 5000.
    constexpr Wide surely_accurate = 3;
    std::vector<Wide> units(request_.sides + 1);
    for (size_t k = 0; k < units.size(); ++k) units[k] = epsilon * norm_ * norm_1(column(x_, k));
    const std::vector<Wide> residuals = survey_->residuals(team_, b_, x_);
    std::vector<int64_t> doubtful;
    for (int64_t k = 0; k < request_.sides; ++k) {
      if (!std::ranges::all_of(column(x_, k), is_finite<T>)) {
        fail_on_all(TOW_ERROR_OVERFLOW, "column ", place(k), " of x overflows (rcond is about ",
                    outcome_.rcond, "); a is nearly singular, or b is too large for it");
      }
      if (!(residuals[k] <= surely_accurate * units[k])) doubtful.push_back(k);
    }
    const Wide root = std::sqrt(static_cast<Wide>(n_));
    if (!doubtful.empty()) {
      outcome_.reason += "; a was filled again, to check x";
      const std::vector<Wide> errors = exact_errors(layout, doubtful, units);
      // Short of 30, since the residual has rounding errors of its own.
      const auto bad = std::ranges::find_if(errors, [&](Wide each) { return !(each < 28 * root); });
      if (bad != errors.end()) {
        warn(TOW_WARNING_INACCURATE, "column ", place(doubtful[bad - errors.begin()]),
             " of x has a large residual, from pivot growth, underflow or a fill that varies");
      }
    }
    // The factors are those of a nearby matrix, so a singular a gets an rcond near their error.
    const Wide rounding = std::fmax(1, std::fmin(10 * residuals.back() / units.back(), 10 * root));
    if (outcome_.rcond < rounding * epsilon) {
      warn(TOW_WARNING_ILL_CONDITIONED, "a is ill-conditioned: rcond is about ", outcome_.rcond,
           ", so x may have no correct digits");
    }
  }

  // The 1-norms of these columns' residuals, in their units, from filling the matrix again.
  std::vector<Wide> exact_errors(const Layout& layout, const std::vector<int64_t>& which,
                                 const std::vector<Wide>& units) {
    using Sum = std::conditional_t<is_complex<T>, std::complex<double>, double>;
    // A power of two near 1 / (|a| |x|) keeps the products clear of underflow.
    const auto scale_of = [&](int64_t k) {
      return units[k] > 0 ? std::ldexp(Wide{1}, -std::ilogb(units[k] / epsilon)) : Wide{1};
    };
    const auto scaled = [](T value, Wide scale) { return Sum(Widened<T>(value) * scale); };
    std::vector<Sum> products(layout.rows * which.size());
    std::vector<T> room(layout.rows * layout.tile_width());
    const auto use = [&](int64_t first, int64_t width, const T* tile) {
      for (size_t d = 0; d < which.size(); ++d) {
        Sum* const sums = &products[d * layout.rows];
        const Wide scale = scale_of(which[d]);
        for (int64_t j = 0; j < width; ++j) {
          const Sum unknown = scaled(column(x_, which[d])[layout.across.global(first + j)], scale);
          const T* const entries = tile + j * layout.rows;
          for (int64_t i = 0; i < layout.rows; ++i) sums[i] += Sum(entries[i]) * unknown;
        }
      }
    };
    for_each_tile(layout, [&](int64_t) { return room.data(); }, use);
    std::vector<Wide> errors(which.size());
    std::vector<Sum> residual(n_);
    for (size_t d = 0; d < which.size(); ++d) {
      std::ranges::fill(residual, Sum{});
      for (int64_t i = 0; i < layout.rows; ++i) {
        residual[layout.down.global(i)] = products[d * layout.rows + i];
      }
      team_.add(std::span(residual));
      const Wide scale = scale_of(which[d]);
      for (int64_t i = 0; i < n_; ++i) residual[i] -= scaled(column(b_, which[d])[i], scale);
      errors[d] = norm_1(std::span(residual)) / (scale * units[which[d]]);
    }
    return errors;
  }

  template <class... Parts>
  void warn(tow_status status, const Parts&... parts) {
    if (outcome_.warning.status != TOW_OK) return;
    outcome_.warning = team_.of_first_rank(Finding(status, text(parts...).c_str()));
  }

  Team& team_;
  const Request& request_;
  Caller& caller_;
  Outcome& outcome_;
  int64_t n_;
  std::vector<T> b_;
  std::vector<T> x_;
  std::optional<Survey<T>> survey_;
  Wide norm_ = 0;
  Turn turn_;
  std::unique_ptr<Engine> engine_;  // ends within the turn
};

template <class T>
void solve_as(Team& team, const Request& request, Caller& caller, Outcome& outcome) {
  // It outlives a failure's announcement, because ending an engine may be collective.
  Solver<T> solver(team, request, caller, outcome);
  team.together([&] { solver.run(); });
}

}  // namespace

void solve(Team& team, const Request& request, Caller& caller, Outcome& outcome) {
  constexpr std::array by_type{solve_as<float>, solve_as<double>, solve_as<std::complex<float>>,
                               solve_as<std::complex<double>>};
  by_type.at(request.b->dtype - TOW_FLOAT32)(team, request, caller, outcome);
}

}  // namespace towline::mpi

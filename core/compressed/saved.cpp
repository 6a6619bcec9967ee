#include "core/compressed/saved.hpp"

#include "core/compressed/words.hpp"

namespace towline {
namespace {

constexpr std::string_view mark = "TOWLINEC";
constexpr int64_t version = 1;
constexpr int64_t head_bytes = 24;  // those two and the order
constexpr int64_t most_in_tile = 2 * Queue::widest_panel;

constexpr std::array argument_flags{&formula::Argument::weak, &formula::Argument::logical,
                                    &formula::Argument::first_axes, &formula::Argument::shape_only};

void require(bool holds, const char* otherwise) {
  if (!holds) fail_damaged(otherwise);
}

class Saver {
 public:
  Saver(Job& job, std::byte* data) : job_(job), out_(data) {}

  int64_t save(const CompressedSolver& solver, const CompressedFactors& factors) {
    if (std::byte* const place = out_.reserve(8)) std::memcpy(place, mark.data(), 8);
    const CompressionPlan& plan = factors.plan;
    const int mirror = !plan.mirror ? 0
                                    : 1 + (plan.mirror->half == Half::upper ? 1 : 0) +
                                          (plan.mirror->hermitian ? 2 : 0);
    integers({version, factors.order, static_cast<int64_t>(factors.type), plan.accuracy.check,
              mirror, plan.level, plan.copy_level, solver.conditioning().doubts_regularity});
    for (const double each :
         {solver.tolerance(), plan.accuracy.tolerance, solver.conditioning().rcond})
      out_.real(each);
    save(*factors.layout);
    save(*factors.lu, factors.order);
    out_.integer(factors.copy ? 1 : 0);
    if (factors.copy) save(*factors.copy);
    const bool has_formula = factors.a && factors.a->formula;
    out_.integer(has_formula ? 1 : 0);
    if (has_formula) save(*factors.a);
    return out_.finish();
  }

 private:
  void integers(std::initializer_list<int64_t> values) {
    for (const int64_t value : values) out_.integer(value);
  }

  void save(const Layout& layout) {
    out_.list(layout.ordering.unknowns);
    out_.list(layout.scaling.rows);
    out_.list(layout.scaling.columns);
    out_.real(layout.norm);
    out_.real(layout.scaled_norm);
    out_.integer(layout.ordering.tiles);
    for (int64_t k = 0; k < layout.ordering.tiles; ++k)
      out_.integer(layout.ordering.clusters[k].size());
  }

  void save(const TileStore& store) {
    store_ = &store;
    out_.integer(std::ssize(store.segments()));
    for (const TileStore::Segment& segment : store.segments()) {
      integers({segment.read == Read::seldom, segment.used});
      std::byte* const place = out_.reserve(segment.used);
      if (place == nullptr) continue;
      job_.progress().report(0);
      transfer(job_, segment.words(),
               {Matrix::column_major(place, Type::int32, segment.used / 4, 1)});
    }
  }

  void save(const AnyMatrix& a) {
    out_.integer(a.columns());
    if (a.view.empty()) return;
    const size_t segment = store_->segment_of(a);
    integers({static_cast<int64_t>(segment), a.view.data - store_->segments()[segment].reached_at,
              a.view.row_stride, a.view.column_stride, a.halved, a.conjugated});
  }

  void save(const TileLu& lu, int64_t order) {
    integers({is_double(lu.type), lu.shifted});
    out_.real(lu.error);
    out_.list(fetch(job_, lu.orders_at(0), 2 * order));
    save(lu.store);
    for (const AnyMatrix& tile : lu.diagonal) save(tile);
    for (const auto& side : lu.sides) {
      for (const LowRank& tile : side) {
        save(tile.x);
        save(tile.y);
      }
    }
  }

  void save(const BlockMatrix& copy) {
    out_.integer(copy.sampled ? 1 : 0);
    out_.real(copy.error);
    save(copy.store);
    out_.integer(std::ssize(copy.parts));
    for (const BlockMatrix::Part& part : copy.parts) {
      integers({part.at.top, part.at.left, part.at.rows, part.at.columns, part.dense});
      save(part.x);
      if (!part.dense) save(part.y);
    }
  }

  void save(const Operator& a) {
    const FormulaMatrix& formula = a.formula.value();
    out_.list(a.points);
    out_.list(formula.text());
    integers({formula.index_base(), std::ssize(formula.arguments())});
    for (const formula::Argument& each : formula.arguments()) {
      out_.list(std::string_view(each.name));
      integers({static_cast<int64_t>(each.type), each.rank});
      for (const auto flag : argument_flags) out_.integer(each.*flag ? 1 : 0);
      for (int axis = 0; axis < each.rank; ++axis) integers({each.shape[axis], each.strides[axis]});
      out_.list(std::span(each.data, each.extent().bytes()));
    }
  }

  Job& job_;
  WordWriter out_;
  const TileStore* store_ = nullptr;
};

class Loader {
 public:
  Loader(Job& job, std::span<const std::byte> data)
      : job_(job), n_(order_of_saved(data)), in_(data) {}

  std::unique_ptr<CompressedSolver> load() {
    in_.skip(head_bytes);
    CompressedFactors factors;
    factors.order = n_;
    factors.type = static_cast<Type>(in_.integer(TOW_FLOAT32, TOW_COMPLEX128));
    CompressionPlan& plan = factors.plan;
    plan.may_give_up = false;
    plan.accuracy.check = static_cast<tow_check>(in_.integer(TOW_CHECK_FULL, TOW_CHECK_SAMPLED));
    if (const int64_t mirror = in_.integer(0, 4))
      plan.mirror = {mirror % 2 == 0 ? Half::upper : Half::lower, mirror > 2};
    for (int* const level : {&plan.level, &plan.copy_level})
      *level = static_cast<int>(in_.integer(0, CompressionPlan::last_level));
    CompressedSolver::Conditioning conditioning{.doubts_regularity = flag()};
    const double tolerance = in_.real();
    plan.accuracy.tolerance = in_.real();
    conditioning.rcond = in_.real();
    factors.layout = load_layout();
    factors.norm = factors.layout->norm;
    factors.lu = load_lu(factors.type, factors.layout->ordering);
    if (flag()) factors.copy = load_copy(factors.type, factors.layout->ordering);
    if (flag()) factors.a = load_operator(factors.type, plan.mirror);
    require(factors.a || factors.copy || plan.accuracy.check == TOW_CHECK_NONE, "it has no matrix");
    job_.finish();
    return std::make_unique<CompressedSolver>(job_, std::move(factors), tolerance, conditioning);
  }

 private:
  bool flag() { return in_.integer(0, 1) == 1; }

  template <class T>
  std::vector<T> list_of(int64_t length) {
    auto values = in_.list<std::vector<T>>();
    require(std::ssize(values) == length, "a list has a wrong length");
    return values;
  }

  static void require_permutation(const auto& values) {
    std::vector<bool> seen(values.size());
    for (const int64_t value : values) {
      require(value >= 0 && value < std::ssize(values) && !seen[value], "an order is none");
      seen[value] = true;
    }
  }

  std::shared_ptr<const Layout> load_layout() {
    Layout layout{{list_of<int64_t>(n_), {}},
                  {list_of<double>(n_), list_of<double>(n_)},
                  in_.real(),
                  in_.real()};
    Ordering& ordering = layout.ordering;
    require_permutation(ordering.unknowns);
    ordering.tiles = in_.integer(1, n_);
    int64_t end = 0;
    for (int64_t k = 0; k < ordering.tiles; ++k) {
      end = ordering.clusters.emplace_back(Cluster{end, end + in_.integer(1, most_in_tile)}).end;
    }
    require(end == n_, "its tiles do not cover it");
    return std::make_shared<const Layout>(std::move(layout));
  }

  void load(TileStore& store, Type type) {
    store_ = &store;
    type_ = type;
    for (int64_t left = in_.count(); left > 0; --left) {
      job_.progress().report(0);
      const Read read = flag() ? Read::seldom : Read::often;
      const int64_t bytes = in_.count();
      require(bytes > 0 && bytes % 8 == 0, "a segment has a wrong length");
      const Matrix words = Matrix::column_major(in_.skip(bytes), Type::int32, bytes / 4, 1);
      transfer(job_, {words}, store.add_segment(job_, bytes, read).words());
    }
  }

  AnyMatrix matrix(int64_t rows, std::optional<int64_t> columns = {}) {
    AnyMatrix a(Matrix{nullptr, type_, rows,
                       in_.integer(columns.value_or(0), columns.value_or(2 * most_in_tile))});
    if (a.view.empty()) return a;
    const TileStore::Segment& segment =
        store_->segments()[in_.integer(0, std::ssize(store_->segments()) - 1)];
    a.view.data = segment.reached_at + in_.integer(0, segment.used);
    a.view.row_stride = in_.integer(0, INT32_MAX);
    a.view.column_stride = in_.integer(0, INT32_MAX);
    a.halved = flag();
    if (a.halved) a.view.type = single_of(type_);
    a = a.conjugate(flag());
    const int64_t bits =
        (a.view.data - segment.reached_at) | a.view.row_stride | a.view.column_stride;
    require(bits % a.element_bytes() == 0 && a.extent().end <= segment.reached_at + segment.used,
            "a tile is out of place");
    return a;
  }

  LowRank low_rank(int64_t rows, int64_t columns) {
    const AnyMatrix x = matrix(rows);
    return {x, matrix(columns, x.columns())};
  }

  std::shared_ptr<const TileLu> load_lu(Type type, const Ordering& ordering) {
    const auto lu =
        std::make_shared<TileLu>(job_, flag() ? double_of(type) : single_of(type), ordering);
    lu->shifted = flag();
    lu->error = in_.real();
    const std::vector<int32_t> orders = list_of<int32_t>(2 * n_);
    send(job_, orders, lu->orders_at(0));
    load(lu->store, lu->type);
    for (int64_t k = 0; k < ordering.tiles; ++k) {
      const Cluster& tile = ordering.clusters[k];
      require_permutation(std::span(orders).subspan(2 * tile.begin, tile.size()));
      require_permutation(std::span(orders).subspan(2 * tile.begin + tile.size(), tile.size()));
      const AnyMatrix& factors = lu->diagonal[k] = matrix(tile.size(), tile.size());
      require(factors.halved || factors.view.is_column_major(), "a tile is out of place");
    }
    for (size_t side = 0; side < 2; ++side) {
      for (int64_t i = 0; i < ordering.tiles; ++i) {
        for (int64_t k = 0; k < i; ++k)
          lu->tile(side, i, k) = low_rank(ordering.clusters[i].size(), ordering.clusters[k].size());
      }
    }
    return lu;
  }

  std::shared_ptr<const BlockMatrix> load_copy(Type type, const Ordering& ordering) {
    const auto copy = std::make_shared<BlockMatrix>(job_, type, 0);
    copy->sampled = flag();
    copy->error = in_.real();
    load(copy->store, type);
    // Gives the most that a part which starts there may span.
    const auto reach_from = [&](int64_t first) {
      return std::ranges::upper_bound(ordering.clusters, first, {}, &Cluster::end)->end - first;
    };
    for (int64_t left = in_.count(); left > 0; --left) {
      Region at{in_.integer(0, n_ - 1), in_.integer(0, n_ - 1), 0, 0};
      at.rows = in_.integer(1, reach_from(at.top));
      at.columns = in_.integer(1, reach_from(at.left));
      if (flag()) {
        copy->add({at, matrix(at.rows, at.columns)}, {});
      } else {
        const LowRank part = low_rank(at.rows, at.columns);
        copy->add({at, part.x, part.y, false}, {});
      }
    }
    copy->sort();
    return copy;
  }

  std::shared_ptr<const Operator> load_operator(Type type, std::optional<Mirror> mirror) {
    Operator a{
        .type = type, .rows = n_, .columns = n_, .points = in_.list<decltype(Operator::points)>()};
    const auto is_finite = [](const std::array<double, 3>& point) {
      return std::isfinite(std::hypot(point[0] / 2, point[1] / 2, point[2] / 2));
    };
    require((a.points.empty() || std::ssize(a.points) == n_) &&
                std::ranges::all_of(a.points, is_finite),
            "its points are wrong");
    const auto words = in_.list<std::string>();
    Task task{.context = job_.task().context, .index_base = static_cast<int>(in_.integer(0, 1))};
    std::vector<formula::Argument> arguments(in_.integer(0, formula::most_arguments));
    std::vector<std::string> names(arguments.size());
    for (size_t k = 0; k < arguments.size(); ++k) {
      formula::Argument& each = arguments[k];
      each.name = (names[k] = in_.list<std::string>()).c_str();
      each.type = static_cast<Type>(in_.integer(TOW_FLOAT32, TOW_INT64));
      each.rank = static_cast<int>(in_.integer(0, TOW_MAX_RANK));
      for (const auto member : argument_flags) each.*member = flag();
      for (int axis = 0; axis < each.rank; ++axis) {
        each.shape[axis] = in_.integer(0, INT64_MAX);
        each.strides[axis] =
            in_.integer(0, (int64_t{1} << 57) / std::max<int64_t>(each.shape[axis], 1));
      }
      check_shape(each.name, each.type, each.rank, each.shape.data());
      const int64_t bytes = in_.count();
      each.data = const_cast<std::byte*>(in_.skip(bytes));
      require(each.extent().bytes() == bytes, "a table has a wrong length");
    }
    a.formula.emplace(task, words, arguments, n_, n_).mirror = mirror;
    return std::make_shared<const Operator>(std::move(a));
  }

  Job& job_;
  int64_t n_;
  WordReader in_;
  const TileStore* store_ = nullptr;
  Type type_ = Type::float64;
};

}  // namespace

int64_t save_compressed(Job& job, const CompressedSolver& solver, std::byte* data,
                        int64_t capacity) {
  const CompressedFactors& factors = solver.current(job);
  const int64_t bytes = Saver(job, nullptr).save(solver, factors);
  if (data == nullptr) return bytes;
  if (capacity < bytes)
    fail(TOW_ERROR_ARGUMENT, "capacity is ", capacity, ", but the factors take ", bytes, " bytes");
  return Saver(job, data).save(solver, factors);
}

int64_t order_of_saved(std::span<const std::byte> data) {
  require(std::ssize(data) >= head_bytes && std::memcmp(data.data(), mark.data(), 8) == 0,
          "it does not start as one does");
  std::array<int64_t, 2> words{};
  std::memcpy(words.data(), data.data() + 8, sizeof words);
  if (words[0] > version) {
    fail(TOW_ERROR_UNSUPPORTED, "the stored factors have version ", words[0],
         ", but this Towline reads only version ", version, "; upgrade Towline");
  }
  require(words[0] == version && words[1] > 0 && words[1] <= INT32_MAX, "a number is out of range");
  return words[1];
}

std::unique_ptr<CompressedSolver> load_compressed(Job& job, std::span<const std::byte> data) {
  return Loader(job, data).load();
}

}  // namespace towline

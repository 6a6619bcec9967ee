#include "core/linalg/tiled_product.hpp"

#include "core/backend/tuning.hpp"
#include "core/linalg/workspace.hpp"
#include "core/transfer/tiles.hpp"

namespace towline {
namespace {

// One axis of the product, cut into equal parts but for the last.
struct Cut {
  Cut(int64_t whole, int64_t most) : length(whole), step(std::clamp<int64_t>(whole, 1, most)) {
    if (length > 0) step = std::min(step, round_up(divide_up(length, count()), 128));
  }

  int64_t count() const { return std::max<int64_t>(divide_up(length, step), 1); }
  int64_t size(int64_t part) const { return std::min(step, length - part * step); }

  int64_t length;
  int64_t step;
};

Source tile_of(const Source& whole, const Cut& rows, int64_t i, const Cut& columns, int64_t j) {
  return whole.part({i * rows.step, j * columns.step, rows.size(i), columns.size(j)});
}

// What one operand takes of the device. With no tiles, it is used where it lies.
struct Share {
  int64_t tiles = 0;
  int64_t kept = 1;
  int64_t ahead = 0;
  int64_t tile_bytes = 0;
  bool reused = false;

  int64_t slots() const { return std::min(tiles, kept + ahead); }
  int64_t bytes() const { return Slots::bytes(slots(), tile_bytes); }
};

// c's tiles are made row by row, each from all the depth.
struct Tiling {
  Cut rows;
  Cut columns;
  Cut depth;
  Share a{};
  Share b{};
  Share old_c{};
  Share new_c{};
  bool in_slabs = false;

  int64_t bytes() const { return a.bytes() + b.bytes() + old_c.bytes() + new_c.bytes(); }
};

constexpr int64_t smallest_side = 16;

class TiledProduct {
 public:
  TiledProduct(Job& job, const Source& a, const Source& b, const Placed& c, const Terms& terms)
      : job_(job), a_(a), b_(b), c_(c), terms_(terms) {}

  void run() {
    const Tiling tiling = choose();
    const Cut& rows = tiling.rows;
    const Cut& columns = tiling.columns;
    const Cut& depth = tiling.depth;
    const int64_t across = columns.count();
    const int64_t deep = depth.count();
    const auto c_tile = [&](int64_t index) {
      return tile_of(c_, rows, index / across, columns, index % across);
    };

    Copier copier(job_, Staging(moved_bytes(), job_.threads(), true));
    Factor a(copier, tiling.a, terms_.conjugate_a);
    Factor b(copier, tiling.b, terms_.conjugate_b);
    Inflow old_c(copier, tiling.old_c.slots(), tiling.old_c.tile_bytes);
    Outflow new_c(copier, tiling.new_c.slots(), tiling.new_c.tile_bytes);
    const int64_t wanted =
        job_.device().product_workspace({c_.view.type, rows.step, columns.step, depth.step});
    const bool goes_without =
        tiling.in_slabs && !depends_on_workspace(job_, c_.view.type) && job_.room(wanted) < wanted;
    const Workspace workspace = workspace_for(job_, c_.view.type, goes_without ? 0 : wanted);
    const int64_t tiles = rows.count() * across;
    const int64_t a_tiles_in_row = tiling.a.tiles / rows.count();
    a.flow.begin(tiling.a.tiles, [&](int64_t index) {
      return tile_of(a_, rows, index / a_tiles_in_row, depth, index % deep);
    });
    b.flow.begin(tiling.b.tiles, [&](int64_t index) {
      return tile_of(b_, depth, index % deep, columns, index / deep % across);
    });
    old_c.begin(tiling.old_c.tiles, c_tile);

    for (int64_t index = 0; index < tiles; ++index) {
      const int64_t i = index / across;
      const int64_t j = index % across;
      const Matrix sum = moves_c_ ? new_c.reserve(c_tile(index)) : c_tile(index).view;
      if (tiling.old_c.tiles > 0) {
        const Matrix given = old_c.next();
        job_.queue().copy(given, sum);
      }
      for (int64_t l = 0; l < deep; ++l) {
        const BlasForm left = a.take(tile_of(a_, rows, i, depth, l).view, l, j > 0);
        const BlasForm right = b.take(tile_of(b_, depth, l, columns, j).view, j * deep + l, i > 0);
        job_.before_writing(sum.extent());
        job_.queue().multiply({alone(left.stored), alone(right.stored), alone(sum), left.transpose,
                               right.transpose, terms_.alpha, l == 0 ? terms_.beta : 1.0,
                               workspace});
        job_.keep_pace(job_.queue(),
                       static_cast<double>(index * deep + l) / static_cast<double>(tiles * deep));
      }
      if (moves_c_) new_c.send();
    }
    new_c.await(new_c.sent());
  }

 private:
  // The tiles of a or of b.
  struct Factor {
    Factor(Copier& copier, const Share& wanted, bool conjugated)
        : job(copier.job()),
          share(wanted),
          conjugate(conjugated),
          flow(copier, wanted.slots(), wanted.tile_bytes, wanted.kept),
          forms(wanted.kept) {}

    BlasForm take(const Matrix& home, int64_t place, bool again) {
      if (share.tiles == 0) return BlasForm::of(home, conjugate).value();
      BlasForm& form = forms[place % share.kept];
      if (again && share.reused) return form;
      const Matrix tile = flow.next();
      const std::optional<BlasForm> as_it_is = BlasForm::of(tile, conjugate);
      if (!as_it_is) job.queue().conjugate(tile);
      return form = as_it_is.value_or(BlasForm{tile, Transpose::none});
    }

    Job& job;
    const Share& share;
    bool conjugate;
    Inflow flow;
    std::vector<BlasForm> forms;
  };

  int64_t moved_bytes() const {
    return (moves_a_ ? a_.view.bytes() : 0) + (moves_b_ ? b_.view.bytes() : 0) +
           (moves_c_ ? c_.view.bytes() : 0);
  }

  // Tiles of side x side in c, and side x depth in the others. What a thin product leaves of those
  // sizes goes to its long axis. With `keep`, a's row of tiles and all of b cross only once.
  Tiling tile(int64_t side, int64_t depth, bool keep) const {
    const int64_t m = c_.view.rows;
    const int64_t n = c_.view.columns;
    const int64_t k = a_.view.columns;
    const Cut deep(k, side * depth / std::min(side, std::max(m, n)));
    const auto longest = [&](int64_t other) {
      return std::min(side * depth / std::min(deep.step, depth), side * side / other);
    };
    const Cut rows(m, longest(std::min(n, side)));
    Tiling tiling{rows, Cut(n, longest(std::min(rows.step, side))), deep};
    const Cut& columns = tiling.columns;

    const int64_t size = size_of(c_.view.type);
    const int64_t tiles = rows.count() * columns.count();
    const auto share = [&](bool reused, int64_t repeats, int64_t kept, int64_t elements) {
      const bool keeps = keep && reused;
      return Share{tiles * deep.count() / (keeps ? repeats : 1), keeps ? kept : 1, 2,
                   elements * size, keeps};
    };
    if (moves_a_) {
      tiling.a = share(columns.count() > 1, columns.count(), deep.count(), rows.step * deep.step);
    }
    if (moves_b_) {
      tiling.b = share(rows.count() > 1, rows.count(), columns.count() * deep.count(),
                       deep.step * columns.step);
    }
    if (moves_c_) tiling.new_c = {tiles, 1, keep ? 2 : 1, rows.step * columns.step * size};
    if (terms_.beta != 0.0) tiling.old_c = tiling.new_c;
    return tiling;
  }

  // Without room to keep anything, the largest tiles of c make the fewest bytes cross.
  std::optional<Tiling> tile_within(int64_t room) const {
    for (int64_t side = 16384; side >= smallest_side; side -= side / 8) {
      const Tiling tiling = tile(side, std::max(side / 8, smallest_side), false);
      if (tiling.bytes() <= room) return tiling;
    }
    return std::nullopt;
  }

  // Measured on an H100: smaller tiles cross more slowly, and larger ones overlap less.
  int64_t usual_side() const {
    const int64_t each = moved_bytes() / size_of(c_.view.type) / 3;
    if (each == 0) return 8192;
    if (job_.on_cpu()) return 4096;
    return each < 3000 * 3000 ? 1024 : each < 7000 * 7000 ? 2048 : 4096;
  }

  Tiling choose() {
    const bool on_cpu = job_.on_cpu();
    const int64_t limit = job_.task().memory_limit();
    const auto moves = [&](const Placed& matrix, bool suits) {
      return !matrix.view.empty() && (matrix.gpu != job_.gpu() || !suits);
    };
    // Where they have room to, the CPU's products go in slabs under a limit as a GPU's do.
    if (on_cpu && limit > 0 && a_.view.columns > 0 && moved_bytes() > limit) {
      if (const auto tiling = tile_within(job_.room())) return in_slabs(*tiling);
    }
    moves_a_ = moves(a_, BlasForm::of(a_.view, terms_.conjugate_a).has_value());
    moves_b_ = moves(b_, BlasForm::of(b_.view, terms_.conjugate_b).has_value());
    moves_c_ = moves(c_, suits_blas(c_.view));

    const int64_t side = tuning.slab > 0 ? tuning.slab : usual_side();
    const Tiling usual = tile(side, side, !on_cpu);
    if (on_cpu || moved_bytes() == 0) return usual;
    const ProductSize size{c_.view.type, usual.rows.step, usual.columns.step, usual.depth.step};
    const int64_t whole = job_.room(std::max(usual.bytes(), moved_bytes()) +
                                    room_for_products(job_, size, INT64_MAX));
    const int64_t room = whole - room_for_products(job_, size, whole);
    if (usual.bytes() <= room) return moved_bytes() <= whole ? usual : in_slabs(usual);
    if (const auto tiling = tile_within(room)) return in_slabs(*tiling);
    const int64_t least = tile(smallest_side, smallest_side, false).bytes();
    fail(TOW_ERROR_OUT_OF_MEMORY, "the matrices take ", moved_bytes(),
         " bytes, and even in slabs the product needs ", least, " bytes and some to spare, but ",
         job_.describe_room(whole));
  }

  Tiling in_slabs(Tiling tiling) const {
    tiling.in_slabs = true;
    job_.outcome().method = "slab matmul";
    job_.outcome().explain(text("the matrices' ", moved_bytes(),
                                " bytes do not fit, so c was made in slabs of ",
                                tiling.rows.step * tiling.columns.step, " elements"));
    return tiling;
  }

  Job& job_;
  const Source& a_;
  const Source& b_;
  Placed c_;
  Terms terms_;
  bool moves_a_ = true;
  bool moves_b_ = true;
  bool moves_c_ = true;
};

}  // namespace

bool suits_blas(const Matrix& c) {
  return c.is_aligned() && c.is_column_major() && c.leading() <= INT32_MAX;
}

std::optional<BlasForm> BlasForm::of(const Matrix& matrix, bool conjugate) {
  if (matrix.empty()) {
    return BlasForm{Matrix::column_major(matrix.data, matrix.type, matrix.rows, matrix.columns),
                    Transpose::none};
  }
  const bool turns = suits_blas(matrix.transposed());
  // A lone row is better taken as a column.
  if (!conjugate && suits_blas(matrix) && !(turns && matrix.rows < matrix.columns)) {
    return BlasForm{matrix, Transpose::none};
  }
  if (!turns) return std::nullopt;
  return BlasForm{matrix.transposed(), conjugate ? Transpose::conjugate : Transpose::plain};
}

void multiply_in_tiles(Job& job, const Source& a, const Source& b, const Placed& c,
                       const Terms& terms) {
  TiledProduct(job, a, b, c, terms).run();
}

}  // namespace towline

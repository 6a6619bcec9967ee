// A CUDA stream as a queue.
#include <algorithm>

#include "core/backend/cuda/cusolver.hpp"
#include "core/backend/cuda/device.hpp"
#include "core/backend/cuda/formulas.hpp"
#include "core/backend/cuda/host.hpp"
#include "core/backend/cuda/partition.hpp"
#include "core/backend/cuda/products.hpp"
#include "core/backend/cuda/scratch.hpp"
#include "core/backend/cuda/stacks.hpp"
#include "core/backend/cuda/triangles.hpp"
#include "core/backend/cuda/watched_list.hpp"
#include "kernels/cholesky.hpp"
#include "kernels/entries.hpp"
#include "kernels/hopper/bands.hpp"
#include "kernels/listed_products.hpp"
#include "kernels/symmetric.hpp"

namespace towline::cuda {
namespace {

using kernels::Leaf;

static_assert(Queue::widest_panel <= kernels::most_swaps);
static_assert(Queue::widest_leaf == kernels::widest_leaf);

struct StreamEvent : Event {
  StreamEvent() { call("an event", api().cuEventCreate, &handle, CU_EVENT_DISABLE_TIMING); }
  ~StreamEvent() override { api().cuEventDestroy(handle); }

  bool done() override {
    const CUresult status = api().cuEventQuery(handle);
    if (status != CUDA_ERROR_NOT_READY) check(status, "the GPU's work");
    return status == CUDA_SUCCESS;
  }
  void wait() override { check_after(api().cuEventSynchronize(handle), "the GPU's work"); }

  CUevent handle = nullptr;
};

CUevent handle_of(Event& event) { return static_cast<StreamEvent&>(event).handle; }

int power_of_two_from(int64_t value) { return to_int(power_of_two_within(2 * value - 1)); }

// Spreads the rows as thinly as the blocks allow. No blocks if they do not fit.
Leaf leaf_for(int64_t rows, int most_blocks, bool cluster) {
  constexpr int best_threads = 128;  // in a cluster, on an H100
  if (most_blocks == 0) return {};
  const int rows_each = power_of_two_from(divide_up(rows, most_blocks * Leaf::most_threads));
  if (rows_each > Leaf::most_rows_each) return {};
  const int64_t threads = divide_up(rows, rows_each);
  // A lone block may not use a cluster's stores.
  const int64_t wanted = cluster ? std::max(power_of_two_from(divide_up(threads, best_threads)), 2)
                                 : divide_up(threads, Leaf::most_threads);
  const auto blocks = static_cast<int>(std::min<int64_t>(wanted, most_blocks));
  return {blocks, static_cast<int>(round_up(divide_up(threads, blocks), 32)), rows_each};
}

class StreamQueue : public Queue {
 public:
  StreamQueue(OwnedStream stream, const Hardware& hardware)
      : owner_(std::move(stream)),
        hardware_(hardware),
        stream_{owner_.get(), check_after, hardware.overlaps_launches},
        products_(hardware, stream_) {}
  ~StreamQueue() override { StreamQueue::unconfine(); }

  void lend(HostShare /*share*/) override { products_.look_for_blas_again(); }
  void confine() override {
    if (partition_ || hardware_.cluster_blocks == 0) return;
    finish();
    partition_.emplace(hardware_.device, hardware_.cluster_blocks);
    if (partition_->stream() != nullptr)
      run_on(partition_->stream(), partition_->multiprocessors());
  }
  void unconfine() noexcept override {
    if (!partition_) return;
    run_on(owner_.get(), 0);
    partition_.reset();
  }

  void record(Event& event) override {
    call("cuEventRecord", api().cuEventRecord, handle_of(event), stream_.handle);
  }
  void wait(Event& event) override {
    call("cuStreamWaitEvent", api().cuStreamWaitEvent, stream_.handle, handle_of(event), 0U);
  }
  void finish() override {
    check_after(api().cuStreamSynchronize(stream_.handle), "the GPU's work");
  }

  void transfer(Matrix source, Matrix destination) override {
    transfer_columns(stream_.handle, source, destination);
  }
  void copy(Matrix source, Matrix destination) override {
    kernels::copy(stream_, source, destination);
  }
  void copy_lower(Stack source, Stack destination, UpperHalf upper) override {
    kernels::copy_lower(stream_, source, destination, upper);
  }
  void gather_rows(Matrix source, const int32_t* order, Matrix destination) override {
    kernels::gather_rows(stream_, source, order, destination);
  }
  bool shuffle_rows(Matrix a, const int32_t* order, int64_t top) override {
    const int64_t bytes = (a.rows - top) * size_of(a.type);
    // A block takes a column, and one block is slow over a long one.
    const bool quicker = a.is_column_major() && bytes <= hardware_.shared_bytes &&
                         (bytes <= 64 << 10 || a.columns >= 16);
    if (quicker)
      kernels::shuffle_rows(stream_, a.row_range(top, a.rows), order + top, to_int(top),
                            hardware_.shared_bytes);
    return quicker;
  }
  void swap_rows(Matrix a, Pivots pivots) override {
    if (a.empty() || pivots.count == 0) return;
    kernels::swap_rows(stream_, a, pivots.rows, to_int(pivots.first), to_int(pivots.count),
                       moves());
  }

  void fill(std::byte* data, int64_t bytes, uint8_t value) override {
    call("cuMemsetD8Async", api().cuMemsetD8Async, address_of(data), value, bytes, stream_.handle);
  }
  void set_identity(Matrix a) override { kernels::set_identity(stream_, a); }
  void conjugate(Matrix a) override {
    if (is_complex(a.type)) kernels::conjugate(stream_, a);
  }
  void complete(Matrix a, Half given, Symmetry symmetry) override {
    if (symmetry == Symmetry::triangular)
      return kernels::clear_half(stream_, a, given == Half::upper);
    kernels::mirror_lower(stream_, given == Half::lower ? a : a.transposed(),
                          symmetry == Symmetry::hermitian);
  }
  void scale_rows(Matrix a, const double* scales) override {
    kernels::scale_rows(stream_, a, scales);
  }
  void measure_columns(Matrix a, ColumnSize* sizes) override {
    kernels::measure_columns(stream_, a, sizes);
  }
  void measure_factors(Matrix lu, FactorColumn* columns) override {
    kernels::measure_factors(stream_, lu, columns);
  }

  void multiply(const Product& product) override { products_.multiply(product); }
  void multiply_list(std::span<const ListedProduct> products, Type arithmetic) override {
    kernels::multiply_list(stream_, products, arithmetic, [&](const void* list, int64_t bytes) {
      auto* const room = lists_.reserve<std::byte>(kernels::most_list_bytes);
      transfer(Matrix::column_major(list, Type::int32, bytes / 4, 1),
               Matrix::column_major(room, Type::int32, bytes / 4, 1));
      return room;
    });
  }
  void multiply_column(const Triangular& t, Matrix x) override { products_.multiply_column(t, x); }
  void solve_triangular(Side side, const Triangular& t, Matrix x) override {
    triangles_.solve(side, t, x);
  }

  void factor_panel(Matrix a, Pivots pivots) override;
  void cholesky_leaves(Stack a) override {
    kernels::cholesky_leaves(stream_, a, tickets_.reserve<uint32_t>(a.count));
  }
  void symmetric_leaf(Matrix a, Symmetry symmetry, int32_t* order) override {
    kernels::symmetric_leaf(stream_, a, symmetry == Symmetry::hermitian, least_pivot, order,
                            tickets_.reserve<uint32_t>(1));
  }
  void order_by_leaves(Matrix a, const int32_t* in_leaves, int32_t* orders) override {
    kernels::order_by_leaves(stream_, a, in_leaves, orders);
  }
  void factor_each(Stack a, int32_t* pivots) override {
    factor_stack(stream_, products_, a, pivots, stack_moves_);
  }
  void solve_stack(const Systems& systems, Workspace workspace) override {
    cuda::solve_stack(stream_, products_, systems, workspace);
  }
  void work_on_small(const SmallTask& task) override {
    cuda::work_on_small(hardware_, stream_, task);
  }
  PlaceList watch_places(int32_t* places) override { return doubts_.start(places); }
  bool has_places() override { return doubts_.has_places(); }
  Decompositions& decompositions() override {
    if (!decompositions_) decompositions_ = decompositions_on(stream_, products_);
    return *decompositions_;
  }

  void narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
              Matrix single) override {
    kernels::narrow(stream_, a, sizes, row_exponents, scale_rows, single);
  }
  void multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                           Matrix bound) override {
    const auto product =
        hardware_.is_hopper() ? kernels::multiply_block_with_bound : kernels::multiply_with_bound;
    product(stream_, transpose == Transpose::none ? a : a.transposed(),
            transpose == Transpose::conjugate, x, y, bound);
  }
  void measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) override {
    kernels::measure_residual(stream_, residual, single, sizes);
  }
  void add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                      Matrix x) override {
    kernels::add_correction(stream_, single, sizes, scales, x);
  }

  void evaluate(const Code* code, const formula::Program& program, const Sweep& sweep) override {
    launch_formula(stream_.handle, *code, program, sweep);
  }
  void launch(const Code& code, const Launch& launch,
              std::span<const formula::Number> arguments) override {
    static_cast<const LoadedKernel&>(code).launch_checked(stream_.handle, launch, arguments);
  }

 private:
  void run_on(CUstream stream, int multiprocessors) noexcept {
    stream_.handle = stream;
    products_.follow_stream(multiprocessors);
  }

  // Factors the leaf at the top left of `a`, and gives its width: zero if it is too tall.
  int64_t factor_leaf(Matrix a, Pivots pivots);

  int32_t* integers() { return integers_.reserve<int32_t>(2 * kernels::most_swaps); }
  kernels::Moves moves() { return {integers(), integers() + kernels::most_swaps}; }

  OwnedStream owner_;
  const Hardware& hardware_;
  std::optional<Partition> partition_;
  kernels::Stream stream_;
  Products products_;
  Mail mail_{stream_.handle};
  Triangles triangles_{hardware_, stream_, products_, mail_};
  std::unique_ptr<Decompositions> decompositions_;
  Scratch integers_{stream_.handle};
  Scratch tickets_{stream_.handle};
  Scratch stack_moves_{stream_.handle};
  Scratch lists_{stream_.handle};
  WatchedList doubts_{stream_.handle};
};

int64_t StreamQueue::factor_leaf(Matrix a, Pivots pivots) {
  const bool clusters = tuning.panel_path == PanelPath::best;
  const Leaf in_cluster = leaf_for(a.rows, clusters ? hardware_.cluster_blocks : 0, true);
  const Leaf leaf =
      in_cluster.blocks > 0
          ? in_cluster
          : leaf_for(a.rows, std::min(hardware_.multiprocessors, Leaf::most_grid_blocks), false);
  if (leaf.blocks == 0 || tuning.panel_path == PanelPath::vendor) return 0;
  const int64_t width =
      std::min<int64_t>(Leaf::width_for(size_of(a.type), leaf.rows_each), a.columns);
  const Matrix columns = a.column_range(0, width);
  const int first = to_int(pivots.first);
  if (in_cluster.blocks > 0) {
    kernels::factor_leaf_in_cluster(stream_, leaf, columns, pivots.rows, first, moves());
  } else {
    kernels::factor_leaf_in_grid(stream_, leaf, columns, pivots.rows, first, moves(),
                                 mail_.box(Leaf::mailbox_words, Leaf::widest));
  }
  return width;
}

void StreamQueue::factor_panel(Matrix a, Pivots pivots) {
  for (int64_t left = 0; left < a.columns;) {
    const Matrix rows = a.row_range(left, a.rows);
    const int64_t width =
        factor_leaf(rows.column_range(left, a.columns), pivots.range(left, a.columns));
    // Only the first leaf, which is the tallest, can be too tall.
    if (width == 0) return factor_with_cusolver(stream_, a, pivots);
    kernels::spread_leaves(stream_, {rows, 1}, left, width, moves());
    const Matrix right = rows.column_range(left + width, a.columns);
    multiply(Product::update(rows.block(width, left, rows.rows - width, width),
                             right.row_range(0, width), right.row_range(width, rows.rows)));
    left += width;
  }
}

}  // namespace

std::unique_ptr<Queue> queue_on(OwnedStream stream, const Hardware& hardware) {
  return std::make_unique<StreamQueue>(std::move(stream), hardware);
}

std::unique_ptr<Event> make_event() { return std::make_unique<StreamEvent>(); }

}  // namespace towline::cuda

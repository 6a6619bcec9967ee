// A simulated GPU's queues and events: the CPU's queue, run later and on translated addresses.
#include <stdexcept>

#include "core/backend/cpu/queue.hpp"
#include "tests/core/machine.hpp"

namespace test::simulated {
namespace {

using towline::ColumnSize;
using towline::FactorColumn;
using towline::Lender;
using towline::Pivots;
using towline::Residual;
using towline::ResidualSize;
using towline::Transpose;
using towline::Workspace;
using towline::cpu::CpuQueue;

// Stops the work that is running. The stream records why.
void demand(bool holds, const char* otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

// Turns one GPU's addresses into the host's.
struct View {
  std::byte* bytes(std::byte* data, Extent extent) const {
    if (extent.bytes() == 0) return data;
    auto* const found = machine().allocation_of(extent);
    demand(found != nullptr && found->second.gpu == gpu, "work outside its GPU's live memory");
    return found->second.bytes.data() + (data - found->first);
  }
  template <class T>
  T* array(const T* data, int64_t count) const {
    auto* const first = reinterpret_cast<std::byte*>(const_cast<T*>(data));
    return reinterpret_cast<T*>(bytes(first, {first, first + count * sizeof(T)}));
  }
  Matrix any(Matrix a) const {
    a.data = bytes(a.data, a.extent());
    return a;
  }
  Matrix strided(const Matrix& a) const {
    demand(a.is_aligned(), "a matrix is not aligned");
    return any(a);
  }
  Matrix operator()(const Matrix& a) const {
    demand(a.empty() || a.is_column_major(), "a matrix is not column-major");
    return strided(a);
  }
  towline::Stack operator()(towline::Stack stack) const {
    strided(stack[stack.count - 1]);
    stack.first = strided(stack.first);
    return stack;
  }
  void translate(towline::AnyMatrix& a) const {
    if (!machine().is_pinned(a.extent())) a.view.data = bytes(a.view.data, a.extent());
  }
  Pivots operator()(Pivots pivots) const {
    pivots.rows = array(pivots.rows, pivots.count);
    return pivots;
  }
  towline::Sweep operator()(const towline::formula::Program& program, towline::Sweep sweep) const {
    for (size_t slot = 0; slot < sweep.tracks.size(); ++slot) {
      if (program.slots[slot].role == towline::formula::Slot::Role::index) continue;
      towline::Track& track = sweep.tracks[slot];
      const towline::Array array{.data = track.address(track.start),
                                 .type = program.slots[slot].type,
                                 .rank = sweep.rank,
                                 .shape = sweep.shape,
                                 .strides = track.strides};
      if (machine().is_pinned(array.extent())) continue;
      track.start = reinterpret_cast<intptr_t>(bytes(array.data, array.extent()));
    }
    return sweep;
  }

  int gpu;
};

// The work queued on a stream up to some moment.
struct Mark {
  bool reached() const { return !stream || stream->done >= count; }
  void reach() const {
    if (stream) stream->run_until(count);
  }

  std::shared_ptr<Stream> stream;
  int64_t count = 0;
};

class Event : public towline::Event {
 public:
  Event() { ++DriverCall()->ledger.queues_and_events; }
  ~Event() override { --Access()->ledger.queues_and_events; }

  bool done() override {
    const DriverCall call;
    return mark.reached();
  }
  void wait() override {
    const DriverCall call;
    mark.reach();
  }

  Mark mark;
};

class Queue : public towline::Queue, towline::Decompositions {
 public:
  explicit Queue(int gpu) : on_{gpu} {
    const DriverCall state;
    stream_ = state->streams.emplace_back(std::make_shared<Stream>());
    ++state->ledger.queues_and_events;
  }
  ~Queue() override {
    const Access state;
    state->require(state->lost || stream_->pending.empty(), "a queue ended with work to do");
    std::erase(state->streams, stream_);
    --state->ledger.queues_and_events;
  }

  void record(towline::Event& event) override {
    const DriverCall call;
    static_cast<Event&>(event).mark = {stream_, stream_->queued()};
  }
  void wait(towline::Event& event) override {
    const DriverCall call;
    stream_->pending.emplace_back([mark = static_cast<Event&>(event).mark] { mark.reach(); });
  }
  void finish() override {
    const DriverCall call;
    stream_->run_until(stream_->queued());
  }

  void transfer(Matrix source, Matrix destination) override {
    enqueue([=](View on, CpuQueue& cpu) {
      demand(source.is_column_major() && destination.is_column_major(), "a strided transfer");
      const bool up = machine().allocation_of(source.extent()) == nullptr;
      demand(machine().is_pinned((up ? source : destination).extent()), "an unpinned transfer");
      if (up) machine().ledger.uploaded_bytes += source.bytes();
      cpu.transfer(up ? source : on.any(source), up ? on.any(destination) : destination);
    });
  }
  void copy(Matrix source, Matrix destination) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.copy(on.any(source), on.any(destination)); });
  }
  void evaluate(const towline::Code* code, const towline::formula::Program& program,
                const towline::Sweep& sweep) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.evaluate(code, program, on(program, sweep)); });
  }
  void fill(std::byte* data, int64_t bytes, uint8_t value) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.fill(on.array(data, bytes), bytes, value); });
  }
  void gather_rows(Matrix source, const int32_t* order, Matrix destination) override {
    enqueue([=](View on, CpuQueue& cpu) {
      const int32_t* const rows = on.array(order, destination.rows);
      for (int64_t i = 0; i < destination.rows; ++i) {
        demand(rows[i] >= 0 && rows[i] < source.rows, "a gathered row is out of range");
      }
      cpu.gather_rows(on(source), rows, on(destination));
    });
  }
  void measure_columns(Matrix a, ColumnSize* sizes) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.measure_columns(on.strided(a), on.array(sizes, a.columns));
    });
  }
  void measure_factors(Matrix lu, FactorColumn* columns) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.measure_factors(on(lu), on.array(columns, lu.columns));
    });
  }
  void narrow(Matrix a, const ColumnSize* sizes, int32_t* row_exponents, bool scale_rows,
              Matrix single) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.narrow(on.strided(a), on.array(sizes, a.columns), on.array(row_exponents, a.rows),
                 scale_rows, on(single));
    });
  }
  void multiply_with_bound(Matrix a, Transpose transpose, Matrix x, Matrix y,
                           Matrix bound) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.multiply_with_bound(on.strided(a), transpose, on(x), on(y), on(bound));
    });
  }
  void measure_residual(const Residual& residual, Matrix single, ResidualSize* sizes) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.measure_residual(
          {on(residual.b), on(residual.x), on(residual.product), on(residual.bound),
           on.array(residual.scales, single.rows), residual.largest_unknown_scale},
          on(single), on.array(sizes, single.columns));
    });
  }
  void add_correction(Matrix single, const ResidualSize* sizes, const double* scales,
                      Matrix x) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.add_correction(on(single), on.array(sizes, x.columns), on.array(scales, x.rows), on(x));
    });
  }
  void factor_panel(Matrix a, Pivots pivots) override {
    enqueue([=](View on, CpuQueue& cpu) {
      demand(a.columns <= a.rows && a.columns == pivots.count, "a panel has a wrong shape");
      Ledger& ledger = machine().ledger;
      if (ledger.uploaded_before_first_panel < 0) {
        ledger.uploaded_before_first_panel = ledger.uploaded_bytes;
      }
      cpu.factor_panel(on(a), on(pivots));
    });
    // The first runs at once, with only the work that it depends on.
    const Access state;
    if (state->ledger.uploaded_before_first_panel < 0) stream_->run_until(stream_->queued());
  }
  void swap_rows(Matrix a, Pivots pivots) override {
    enqueue([=](View on, CpuQueue& cpu) {
      const Pivots known = on(pivots);
      demand(known.count <= widest_panel, "too many interchanges");
      for (int64_t k = 0; k < known.count; ++k) {
        const int64_t row = known.rows[k] - known.first;
        demand(row >= k && row < a.rows, "a pivot is out of range");
      }
      cpu.swap_rows(on(a), known);
    });
  }
  void solve_stack(const towline::Systems& systems, Workspace /*workspace*/) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.solve_stack(
          {on(systems.a),
           on(systems.b),
           on(systems.x),
           systems.check,
           {on.array(systems.doubts.length, 1), on.array(systems.doubts.places, systems.x.count)}},
          {});
    });
  }

  void work_on_small(const towline::SmallTask& task) override {
    enqueue([=](View on, CpuQueue& cpu) {
      towline::SmallTask known = task;
      for (auto* const operands : {&known.in, &known.out}) {
        for (towline::Stack& each : *operands) each = task.has(each) ? on(each) : each;
      }
      known.doubts = {on.array(task.doubts.length, 1),
                      on.array(task.doubts.places, task.in[0].count)};
      cpu.work_on_small(known);
    });
  }

  void multiply(const towline::Product& product) override {
    if (product.c.count == 0 || product.c.first.empty()) return;
    enqueue([=](View on, CpuQueue& cpu) {
      towline::Product known = product;
      if (const Workspace lent = known.workspace; lent.bytes > 0) {
        cpu.fill(on.array(lent.data, lent.bytes), lent.bytes, 0xFF);
        known.workspace = Workspace{};
      }
      for (towline::Stack* const stack : {&known.a, &known.b, &known.c}) {
        on(stack->first);
        *stack = on(stack->range(0, product.c.count));
      }
      cpu.multiply(known);
    });
  }
  void multiply_list(std::span<const towline::ListedProduct> products,
                     towline::Type arithmetic) override {
    enqueue(
        [arithmetic, list = std::vector(products.begin(), products.end())](View on, CpuQueue& cpu) {
          std::vector known = list;
          for (towline::ListedProduct& each : known) {
            for (towline::AnyMatrix* const a : {&each.a, &each.b, &each.c, &each.addend}) {
              demand(a->view.empty() || (is_complex(a->view.type) == is_complex(arithmetic) &&
                                         size_of(a->view.type) <= size_of(arithmetic)),
                     "a listed matrix has a wrong type");
              on.translate(*a);
            }
          }
          cpu.multiply_list(known, arithmetic);
        });
  }
  void solve_triangular(towline::Side side, const towline::Triangular& t, Matrix x) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.solve_triangular(side, {on(t.matrix), t.half, t.transpose, t.unit_diagonal}, on(x));
    });
  }
  void complete(Matrix a, towline::Half given, towline::Symmetry symmetry) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.complete(on(a), given, symmetry); });
  }
  void set_identity(Matrix a) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.set_identity(on(a)); });
  }
  void conjugate(Matrix a) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.conjugate(on(a)); });
  }
  void scale_rows(Matrix a, const double* scales) override {
    enqueue(
        [=](View on, CpuQueue& cpu) { cpu.scale_rows(on.strided(a), on.array(scales, a.rows)); });
  }
  void multiply_column(const towline::Triangular& t, Matrix x) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.multiply_column({on(t.matrix), t.half, t.transpose, t.unit_diagonal}, on(x));
    });
  }
  void copy_lower(towline::Stack source, towline::Stack destination,
                  towline::UpperHalf above) override {
    enqueue([=](View on, CpuQueue& cpu) { cpu.copy_lower(on(source), on(destination), above); });
  }
  void cholesky_leaves(towline::Stack a) override {
    enqueue([=](View on, CpuQueue& cpu) {
      demand(a.first.columns <= widest_leaf && a.first.is_column_major(), "a leaf is misshapen");
      cpu.cholesky_leaves(on(a));
    });
  }
  void symmetric_leaf(Matrix a, towline::Symmetry symmetry, int32_t* order) override {
    enqueue([=](View on, CpuQueue& cpu) {
      demand(!is_double(a.type) && a.is_column_major(), "a leaf is misshapen");
      cpu.symmetric_leaf(on(a), symmetry, on.array(order, std::min(widest_leaf, a.rows)));
    });
  }
  void order_by_leaves(Matrix a, const int32_t* in_leaves, int32_t* orders) override {
    enqueue([=](View on, CpuQueue& cpu) {
      cpu.order_by_leaves(on(a), on.array(in_leaves, a.rows), on.array(orders, 2 * a.rows));
    });
  }
  void factor_each(towline::Stack a, int32_t* pivots) override {
    enqueue([=](View on, CpuQueue& cpu) {
      demand(a.first.rows <= widest_in_each && a.first.is_column_major(), "a stack is misshapen");
      cpu.factor_each(on(a), on.array(pivots, a.count * a.first.rows));
    });
  }

  Decompositions& decompositions() override { return *this; }
  void factor_qr(Matrix a, Matrix tau, Lender /*lend*/) override {
    decompose(
        [=](View on, Decompositions& cpu, Lender lend) { cpu.factor_qr(on(a), on(tau), lend); });
  }
  void form_q(Matrix q, Matrix tau, Lender /*lend*/) override {
    decompose([=](View on, Decompositions& cpu, Lender lend) { cpu.form_q(on(q), on(tau), lend); });
  }
  void apply_q(Matrix reflectors, Matrix tau, bool adjoint, Matrix b, Lender /*lend*/) override {
    decompose([=](View on, Decompositions& cpu, Lender lend) {
      cpu.apply_q(on(reflectors), on(tau), adjoint, on(b), lend);
    });
  }
  bool hermitian_eigen(Matrix a, Matrix values, bool vectors, Lender /*lend*/) override {
    return iterate([=](View on, Decompositions& cpu, Lender lend) {
      return cpu.hermitian_eigen(on(a), on(values), vectors, lend);
    });
  }
  bool general_eigen(Matrix a, Matrix values, Matrix vectors, Lender /*lend*/) override {
    return iterate([=](View on, Decompositions& cpu, Lender lend) {
      return cpu.general_eigen(on(a), on(values), on(vectors), lend);
    });
  }
  bool singular(Matrix a, const towline::SingularFactors& factors, Lender /*lend*/) override {
    return iterate([=](View on, Decompositions& cpu, Lender lend) {
      return cpu.singular(on(a), {on(factors.u), on(factors.s), on(factors.vh)}, lend);
    });
  }

 private:
  // LAPACK's workspace is the host's.
  template <class Work>
  void decompose(const Work& work) {
    enqueue([work](View on, CpuQueue& cpu) {
      std::vector<std::vector<std::byte>> lent;
      work(on, cpu.decompositions(),
           [&](int64_t bytes) { return lent.emplace_back(bytes).data(); });
    });
  }
  template <class Work>
  bool iterate(const Work& work) {
    const auto converged = std::make_shared<bool>();
    decompose([=](View on, Decompositions& cpu, Lender lend) { *converged = work(on, cpu, lend); });
    finish();
    return *converged;
  }

  template <class Work>
  void enqueue(const Work& work) {
    const DriverCall state;
    stream_->pending.emplace_back([work, on = on_] {
      CpuQueue cpu;
      work(on, cpu);
    });
    if (state->schedule == Schedule::prompt) stream_->run_until(stream_->queued());
  }

  View on_;
  std::shared_ptr<Stream> stream_;
};

}  // namespace

std::unique_ptr<towline::Queue> make_queue(int gpu) { return std::make_unique<Queue>(gpu); }
std::unique_ptr<towline::Event> make_event() { return std::make_unique<Event>(); }

}  // namespace test::simulated

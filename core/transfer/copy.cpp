#include "core/transfer/copy.hpp"

#include "core/base/overlap.hpp"
#include "core/base/scalar.hpp"
#include "core/transfer/bus.hpp"

namespace towline {
namespace {

// The host side is read or written in its own order. A device side that lies otherwise is
// rearranged on the GPU, which does that far faster.
bool cross_bus(Job& job, Matrix host, Matrix device, Direction direction) {
  if (!host.runs_down_columns()) {
    host = host.transposed();
    device = device.transposed();
  }
  if (device.is_column_major()) return ship(job, direction, std::array{Shipment{host, device}});
  const int64_t bytes = std::min<int64_t>(host.bytes(), 64 << 20);
  std::byte* const buffer = job.transfer_buffer(bytes);
  bool staged = false;
  for (const Shipment& piece : Shipment{host, device}.pieces(bytes)) {
    const Matrix packed =
        Matrix::column_major(buffer, host.type, piece.host.rows, piece.host.columns);
    if (direction == Direction::down) job.queue().copy(piece.device, packed);
    staged = ship(job, direction, std::array{Shipment{piece.host, packed}});
    if (direction == Direction::up) job.queue().copy(packed, piece.device);
  }
  return staged;
}

}  // namespace

bool transfer(Job& job, Placed source, Placed destination) {
  if (source.view.empty()) return false;
  if (source.gpu != destination.gpu && source.gpu != on_host && destination.gpu != on_host) {
    Job host(job.task(), on_host);
    job.finish();
    return transfer(job, {load(host, source).view}, destination);
  }
  const int gpu = std::max(source.gpu, destination.gpu);
  if (gpu != job.gpu()) {
    job.finish();
    Job other(job.task(), gpu);
    const bool staged = transfer(other, source, destination);
    other.finish();
    return staged;
  }
  job.before_writing(destination.view.extent());
  if (source.gpu == destination.gpu) {
    job.queue().copy(source.view, destination.view);
    return false;
  }
  return source.gpu == on_host ? cross_bus(job, source.view, destination.view, Direction::up)
                               : cross_bus(job, destination.view, source.view, Direction::down);
}

bool transfer(Job& job, const Array& source, const Array& destination) {
  if (source.count() == 0 || same_view(source, destination)) return false;
  const std::array tracks{Track::of(source, source.rank), Track::of(destination, source.rank)};
  Sweep sweep = Sweep::over(destination.distinct(), tracks);
  // The two longest axes make the fewest matrices.
  for (int place = 0; place < std::min(sweep.rank, 2); ++place) {
    const auto* const longest =
        std::max_element(&sweep.shape[place], sweep.shape.data() + sweep.rank);
    sweep.bring_forward(static_cast<int>(longest - sweep.shape.data()), place);
  }
  bool staged = false;
  for (int64_t index = 0; index < sweep.count_matrices(); ++index) {
    staged |= transfer(job, {sweep.matrix(0, source.type, index), source.gpu},
                       {sweep.matrix(1, source.type, index), destination.gpu});
  }
  return staged;
}

void load(Job& job, const Source& source, Matrix destination) {
  if (source.compute == nullptr) {
    transfer(job, source, {destination, job.gpu()});
  } else if (!destination.empty()) {
    (*source.compute)(job, source.top, source.left,
                      source.flipped ? destination.transposed() : destination);
  }
}

StoredMatrix load(Job& job, const Source& source) {
  StoredMatrix copy = job.matrix(source.view.type, source.view.rows, source.view.columns);
  load(job, source, copy.view);
  return copy;
}

void store_whole(Job& job, Matrix result, const Array& output) {
  const bool downloads = output.gpu == on_host && !job.on_cpu() && !result.empty();
  if (!downloads || !job.task().exposes(output.extent())) return store(job, result, output);
  const Matrix whole = room_like(job, output, on_host).matrix();
  transfer(job, {result, job.gpu()}, {whole});
  job.finish();
  job.before_writing(output.extent());
  copy_on_host(whole, output.matrix());
}

int64_t columns_in_passing(const Job& job, const Matrix& a) {
  const int64_t bytes = job.task().room(256 << 20) / 16;
  return std::clamp<int64_t>(bytes / (a.rows * size_of(a.type)), 1, a.columns);
}

void each_block_on_host(Job& job, const Source& a, FunctionRef<void(Matrix, int64_t)> body) {
  const Matrix& whole = a.view;
  if (whole.empty()) return;
  const int64_t width = columns_in_passing(job, whole);
  const bool readable = a.gpu == on_host && whole.is_aligned();
  Numbers room(readable ? 0 : whole.rows * width);
  const Matrix made = a.compute ? job.matrix(whole.type, whole.rows, width).view : Matrix{};
  for (int64_t left = 0; left < whole.columns; left += width) {
    job.progress().report(0);
    Source part = a.part({0, left, whole.rows, std::min(width, whole.columns - left)});
    if (a.compute != nullptr) {
      load(job, part, made.column_range(0, part.view.columns));
      part = Placed{made.column_range(0, part.view.columns), job.gpu()};
    }
    const Matrix copy =
        Matrix::column_major(room.data(), whole.type, whole.rows, part.view.columns);
    if (!readable) transfer(job, part, {copy});
    body(readable ? part.view : copy, left);
  }
}

void convert(Job& job, const Placed& source, const Placed& destination) {
  each_block_on_host(job, source, [&](Matrix block, int64_t left) {
    const Matrix place = destination.view.column_range(left, left + block.columns);
    send_numbers(job, fetch_numbers(job, Placed{block}), {place, destination.gpu});
  });
}

void convert(Queue& queue, const AnyMatrix& source, const AnyMatrix& destination) {
  queue.multiply_list(std::array{ListedProduct::copy(source, destination)},
                      (is_double(source.view.type) ? source : destination).view.type);
}

Array room_like(Job& job, const Array& model, int gpu) {
  const Array distinct = model.distinct();
  const Block block = gpu == job.gpu() ? job.allocate(distinct.bytes())
                                       : Job(job.task(), gpu).allocate(distinct.bytes());
  job.hold(block);
  Array room = distinct.packed_at(block.get());
  room.gpu = gpu;
  room.shape = model.shape;
  for (int axis = 0; axis < model.rank; ++axis) {
    if (distinct.shape[axis] < model.shape[axis]) room.strides[axis] = 0;
  }
  return room;
}

Array working_copy(Job& job, const Array& array, int gpu) {
  const Array copy = room_like(job, array, gpu);
  transfer(job, array, copy);
  return copy;
}

bool is_within_reach(const Job& job, const Array& array) {
  return array.gpu == job.gpu() && Track::of(array, array.rank).is_aligned(array.type);
}

Array within_reach(Job& job, const Array& array, bool read) {
  if (is_within_reach(job, array)) return array;
  return read ? working_copy(job, array, job.gpu()) : room_like(job, array, job.gpu());
}

Numbers fetch_numbers(Job& job, Placed source) {
  const Matrix& a = source.view;
  return dispatch_any(a.type, [&]<class T>(T) {
    std::vector<T> entries(a.rows * a.columns);
    transfer(job, source, {Matrix::column_major(entries.data(), a.type, a.rows, a.columns)});
    if constexpr (std::is_same_v<T, Numbers::value_type>) {
      return entries;
    } else {
      return Numbers(entries.begin(), entries.end());
    }
  });
}

std::vector<double> fetch_reals(Job& job, Matrix own) {
  std::vector<double> reals(own.rows * own.columns);
  std::ranges::transform(fetch_numbers(job, own), reals.begin(), number_as<double>);
  return reals;
}

void send_numbers(Job& job, const Numbers& values, Placed destination) {
  const Matrix& a = destination.view;
  dispatch_any(a.type, [&]<class T>(T) {
    std::vector<T> entries(values.size());
    std::ranges::transform(values, entries.begin(), number_as<T>);
    transfer(job, {Matrix::column_major(entries.data(), a.type, a.rows, a.columns)}, destination);
  });
}

}  // namespace towline

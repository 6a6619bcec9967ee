#include "core/runtime/transfer.hpp"

#include <algorithm>

#include "core/runtime/upload.hpp"

namespace towline {
namespace {

enum class Direction { up, down };

bool ship(Job& job, const Shipment& shipment, Direction direction) {
  Queue& queue = job.queue();
  Ring& ring = job.station().ring();
  if (shipment.is_direct(job.device())) {
    if (direction == Direction::up) {
      queue.transfer(shipment.host, shipment.device);
    } else {
      queue.transfer(shipment.device, shipment.host);
      queue.finish();
    }
    return false;
  }
  const Staging staging(shipment.host.bytes(), job.threads());
  const std::vector<Shipment> pieces = shipment.pieces(staging.piece_bytes);
  // Threads should not hold the ring's slots while earlier work is still running.
  if (pieces.size() > 1) queue.finish();
  platform::parallel_for(staging.threads, static_cast<int64_t>(pieces.size()), [&](int64_t index) {
    const Binding binding(job.device());
    const Shipment& piece = pieces[index];
    if (direction == Direction::up) {
      ring.upload(queue, piece.host, piece.device);
    } else {
      ring.download(queue, piece.device, piece.host);
    }
  });
  return true;
}

// The host side is read or written in its own order. A device side that lies otherwise is
// rearranged on the GPU, which does that far faster.
bool cross_bus(Job& job, Matrix host, Matrix device, Direction direction) {
  if (!host.runs_down_columns()) {
    host = host.transposed();
    device = device.transposed();
  }
  if (device.is_column_major()) return ship(job, {host, device}, direction);
  const int64_t bytes = std::min<int64_t>(host.bytes(), 64 << 20);
  std::byte* const buffer = job.transfer_buffer(bytes);
  bool staged = false;
  for (const Shipment& piece : Shipment{host, device}.pieces(bytes)) {
    const Matrix packed =
        Matrix::column_major(buffer, host.type, piece.host.rows, piece.host.columns);
    if (direction == Direction::down) job.queue().copy(piece.device, packed);
    staged = ship(job, {piece.host, packed}, direction);
    if (direction == Direction::up) job.queue().copy(packed, piece.device);
  }
  return staged;
}

bool transfer_elsewhere(Job& job, int gpu, const Placed& source, const Placed& destination) {
  job.finish();
  Job other(job.call(), gpu == on_host ? Station::cpu() : Station::gpu(gpu));
  const bool staged = transfer(other, source, destination);
  other.finish();
  return staged;
}

}  // namespace

bool transfer(Job& job, Placed source, Placed destination) {
  if (source.view.empty()) return false;
  if (source.gpu != destination.gpu && source.gpu != on_host && destination.gpu != on_host) {
    const StoredMatrix stop =
        allocate_on_host(job.call(), source.view.type, source.view.rows, source.view.columns);
    transfer(job, source, {stop.view});
    return transfer(job, {stop.view}, destination);
  }
  const int gpu = std::max(source.gpu, destination.gpu);
  if (gpu != job.gpu()) return transfer_elsewhere(job, gpu, source, destination);
  if (source.gpu == destination.gpu) {
    job.queue().copy(source.view, destination.view);
    return false;
  }
  return source.gpu == on_host ? cross_bus(job, source.view, destination.view, Direction::up)
                               : cross_bus(job, destination.view, source.view, Direction::down);
}

StoredMatrix allocate_on_host(const Call& call, Type type, int64_t rows, int64_t columns) {
  Block block =
      Station::cpu().pool().allocate(call.context->account(), rows * columns * size_of(type));
  return {Matrix::column_major(block.get(), type, rows, columns), std::move(block)};
}

}  // namespace towline

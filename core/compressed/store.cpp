#include "core/compressed/store.hpp"

#include "core/platform/memory.hpp"
#include "core/runtime/pins.hpp"
#include "core/transfer/copy.hpp"

namespace towline {
namespace {

// The system would grant the memory, and end the process once it was used.
void require_host_room(int64_t bytes, int64_t held) {
  constexpr int64_t worth_asking = 4 << 20;
  if (bytes < worth_asking || 2 * bytes <= cpu_device().free_bytes()) return;
  throw Error(TOW_ERROR_OUT_OF_MEMORY,
              text("the host's memory is full after ", held, " bytes of compressed factors; give ",
                   "points that say where the unknowns lie, or a larger tolerance"),
              true);
}

Block pinned_pages(Job& job, int64_t bytes) {
  struct Pages {
    Block block;
    std::shared_ptr<Registration> registration;  // ends before the pages do
  };
  const auto pages = std::make_shared<Pages>(Pages{platform::own_pages(bytes), {}});
  pages->registration =
      Registration::make(job.device(), {pages->block.get(), pages->block.get() + bytes});
  return {pages, pages->block.get()};
}

}  // namespace

TileStore::TileStore(const Job& job, int64_t bytes)
    : usual_bytes_(
          round_up(std::clamp<int64_t>(bytes / 8, 1, job.task().room(int64_t{2} << 30) / 8), 4096)),
      first_room_(job.on_cpu() ? 0 : job.room()) {}

TileStore::Segment& TileStore::grow(Job& job, int64_t bytes, Read read) {
  // For the work that follows.
  const int64_t left_free =
      read == Read::seldom ? first_room_ / 2 : std::min(first_room_ / 3, int64_t{3} << 30);
  Segment segment{{}, job.gpu(), nullptr, bytes, read};
  if (job.on_cpu() || job.room() - bytes >= left_free) {
    if (job.on_cpu()) require_host_room(bytes, this->bytes());
    segment.block = job.allocate(bytes);
    job.queue().fill(segment.reached_at = segment.block.get(), bytes, 0);
  } else {
    require_host_room(bytes, this->bytes());
    job.hold(segment.block = pinned_pages(job, bytes));
    segment.gpu = on_host;
    segment.reached_at = job.device().mapped({segment.block.get(), segment.block.get() + bytes});
    if (segment.reached_at == nullptr) {
      fail(TOW_ERROR_OUT_OF_MEMORY, "the compressed factors outgrow the GPU after ", this->bytes(),
           " bytes, and the driver would not pin host memory for them");
    }
  }
  by_address_[segment.reached_at] = segments_.size();
  return segments_.emplace_back(std::move(segment));
}

const TileStore::Segment& TileStore::add_segment(Job& job, int64_t bytes, Read read) {
  Segment& segment = grow(job, bytes, read);
  segment.used = bytes;
  return segment;
}

AnyMatrix TileStore::take(Job& job, Type type, int64_t rows, int64_t columns, bool halved,
                          Read read) {
  AnyMatrix a({nullptr, halved ? single_of(type) : type, rows, columns}, halved);
  a.view.row_stride = a.element_bytes();
  a.view.column_stride = rows * a.element_bytes();
  if (a.view.empty()) return a;
  const int64_t bytes = round_up(columns * a.view.column_stride, 256);
  size_t& open = open_[static_cast<size_t>(read)];
  if (open == SIZE_MAX || segments_[open].used + bytes > segments_[open].bytes) {
    // Matrices of this size leave nothing over.
    grow(job, std::max(usual_bytes_ / bytes, int64_t{1}) * bytes, read);
    open = segments_.size() - 1;
  }
  Segment& segment = segments_[open];
  a.view.data = segment.reached_at + segment.used;
  segment.used += bytes;
  return a;
}

AnyMatrix TileStore::put(Job& job, const Matrix& a, Read read) {
  const AnyMatrix copy = take(job, a.type, a.rows, a.columns, false, read);
  if (a.empty()) return copy;
  const Segment& segment = segments_[segment_of(copy)];
  Placed place{copy.view, segment.gpu};
  place.view.data = segment.block.get() + (copy.view.data - segment.reached_at);
  transfer(job, {a}, place);
  return copy;
}

size_t TileStore::segment_of(const AnyMatrix& a) const {
  return std::prev(by_address_.upper_bound(a.view.data))->second;
}

int64_t TileStore::bytes() const {
  int64_t total = 0;
  for (const Segment& segment : segments_) total += segment.bytes;
  return total;
}

int64_t TileStore::bytes_on_host() const {
  int64_t total = 0;
  for (const Segment& segment : segments_) total += segment.gpu == on_host ? segment.bytes : 0;
  return total;
}

}  // namespace towline

#include "core/frame/doubts.hpp"

namespace towline {

namespace {

PlaceList cleared(Job& job, int32_t* words) {
  job.queue().fill(reinterpret_cast<std::byte*>(words), sizeof(int32_t), 0);
  return {words, words + 1};
}

}  // namespace

PlaceList make_places(Job& job, int64_t most) {
  return cleared(job, job.allocate<int32_t>(1 + most));
}

PlaceList make_doubts(Job& job, int64_t most) {
  auto* const words = job.allocate<int32_t>(1 + most);
  const PlaceList watched = job.queue().watch_places(words);
  return watched.length != nullptr ? watched : cleared(job, words);
}

std::vector<int64_t> fetch_places(Job& job, const PlaceList& list) {
  if (list.signal != nullptr && !job.queue().has_places()) return {};
  const std::vector<int32_t> words = fetch(job, list.places, fetch(job, list.length, 1)[0]);
  std::vector<int64_t> places(words.begin(), words.end());
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

}  // namespace towline

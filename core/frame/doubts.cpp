#include "core/frame/doubts.hpp"

namespace towline {

PlaceList make_places(Job& job, int64_t most) {
  auto* const words = job.allocate<int32_t>(1 + most);
  job.queue().fill(reinterpret_cast<std::byte*>(words), sizeof(int32_t), 0);
  return {words, words + 1};
}

// A short list comes with its length, in a single transfer.
std::vector<int64_t> fetch_places(Job& job, const PlaceList& list, int64_t most) {
  constexpr int64_t most_at_first = 255;
  std::vector<int32_t> words = fetch(job, list.length, 1 + std::min(most, most_at_first));
  const int32_t length = words[0];
  if (length > most_at_first) words = fetch(job, list.length, 1 + length);
  std::vector<int64_t> places(words.begin() + 1, words.begin() + 1 + length);
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

}  // namespace towline

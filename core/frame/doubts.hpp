// The members of a piece that a device's batched work leaves to the route for one.
#pragma once

#include "core/transfer/copy.hpp"

namespace towline {

// An empty list in the job's memory.
PlaceList make_places(Job& job, int64_t most);
// The same, but quicker to fetch while it is empty. A job has one at a time.
PlaceList make_doubts(Job& job, int64_t most);
// In ascending order, and each once. It waits for the job's queue.
std::vector<int64_t> fetch_places(Job& job, const PlaceList& list);

}  // namespace towline

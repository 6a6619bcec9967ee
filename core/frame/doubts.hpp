// The members of a piece that a device's batched work leaves to the route for one.
#pragma once

#include "core/transfer/copy.hpp"

namespace towline {

// An empty list in the job's memory.
PlaceList make_places(Job& job, int64_t most);
// In ascending order, and each once. It waits for the job's queue.
std::vector<int64_t> fetch_places(Job& job, const PlaceList& list, int64_t most);

}  // namespace towline

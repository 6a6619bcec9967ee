// Shares the pieces of one call among threads, each of which runs jobs of its own.
#pragma once

#include <vector>

#include "core/base/function_ref.hpp"
#include "core/runtime/job.hpp"

namespace towline {

// Where a call's pieces go in turn: the job's station, or every GPU of the call's list.
std::vector<Station*> stations_for_pieces(const Job& job, bool may_spread);

// So that one piece can go up while another is solved and a third comes down.
int lanes_for(const Job& job, int64_t stations);
// The same, or fewer, for pieces that each take `bytes`: a large one fills a GPU by itself.
int lanes_for_large(const Job& job, int64_t stations, int64_t bytes);

// Calls body(part, index) for each piece, on at most `lanes` threads. Each `part` stands for the
// call: it has a share of the threads, an outcome of its own, and progress that counts towards the
// whole. A failure or a cancellation stops the others at their next report.
void run_pieces(Call& call, int lanes, int64_t count, FunctionRef<void(Call&, int64_t)> body);

}  // namespace towline

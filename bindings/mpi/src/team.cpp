#include "team.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <string_view>

namespace towline::mpi {
namespace {

// Open MPI's handles are pointers and those of MPICH's family integers, so a mix would crash.
void require_own_mpi() {
#ifdef OPEN_MPI
  constexpr bool built_for_open_mpi = true;
#else
  constexpr bool built_for_open_mpi = false;
#endif
  std::string version(16384, '\0');  // above any MPI's MPI_MAX_LIBRARY_VERSION_STRING
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  if (version.starts_with(built_for_open_mpi ? "MPICH" : "Open MPI")) {
    fail(TOW_ERROR_UNSUPPORTED, "libtowline_mpi was built for another MPI than this program's, ",
         version.substr(0, version.find_first_of(std::string_view("\n,\0", 3))));
  }
}

}  // namespace

void require_running_mpi() {
  require_own_mpi();
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (ended != 0) fail(TOW_ERROR_ARGUMENT, "MPI_Finalize has been called");
  if (started == 0) {
    fail(TOW_ERROR_ARGUMENT,
         "MPI_Init has not been called, or not in the MPI that libtowline_mpi was built for");
  }
}

Finding current_finding() noexcept {
  try {
    throw;
  } catch (const Finding& finding) {
    return finding;
  } catch (const std::bad_alloc&) {
    return {TOW_ERROR_OUT_OF_MEMORY, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {TOW_ERROR_INTERNAL, error.what()};
  } catch (...) {
    return {TOW_ERROR_INTERNAL, "a callback threw an exception"};
  }
}

Team::Team(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL || comm == MPI_Comm{}) {
    fail(TOW_ERROR_ARGUMENT, "comm is null, or has been freed");
  }
  int joins_groups = 0;
  check(MPI_Comm_test_inter(comm, &joins_groups));
  if (joins_groups != 0) fail(TOW_ERROR_ARGUMENT, "comm is an intercommunicator; merge it first");
  check(MPI_Comm_rank(comm, &rank_));
  check(MPI_Comm_size(comm, &size_));
  check(MPI_Comm_dup(comm, &comm_));
}

Team::~Team() { MPI_Comm_free(&comm_); }

// Reached only if the caller has had MPI return its errors. MPI is then of no use for sharing one.
void Team::check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> words{};
  int length = 0;
  MPI_Error_string(code, words.data(), &length);
  fail<SharedFailure>(TOW_ERROR_INTERNAL, "MPI failed: ", words.data());
}

// A meeting is as many rounds as it takes. Every rank joins every round, and hears the same news.
void Team::post(State state) {
  news_ = {state == State::failed ? rank_ : size_, state == State::working ? 0 : 1};
  check(MPI_Iallreduce(MPI_IN_PLACE, news_.data(), 2, MPI_INT, MPI_MIN, comm_, &round_));
}

// Ends the round. True if all ranks were waiting.
bool Team::hear(const Finding& own) {
  check(MPI_Wait(&round_, MPI_STATUS_IGNORE));
  const int culprit = news_[0];
  if (culprit == size_) return news_[1] == 1;
  Finding found = own;
  check(MPI_Bcast(&found, sizeof found, MPI_BYTE, culprit, comm_));
  SharedFailure shared(found.status, found.message.data());
  if (size_ > 1) {
    std::snprintf(shared.message.data(), shared.message.size(), "rank %d: %.1500s", culprit,
                  found.message.data());
  }
  throw SharedFailure(shared);
}

void Team::meet() {
  if (round_ != MPI_REQUEST_NULL) hear({});
  do {
    post(State::waiting);
  } while (!hear({}));
}

void Team::listen() {
  if (round_ != MPI_REQUEST_NULL) {
    int over = 0;
    check(MPI_Test(&round_, &over, MPI_STATUS_IGNORE));
    if (over == 0) return;
    hear({});
  }
  post(State::working);
}

void Team::announce(const Finding& own) {
  if (round_ != MPI_REQUEST_NULL) hear({});
  for (;;) {
    post(State::failed);
    hear(own);
  }
}

void Team::add(void* values, size_t count, MPI_Datatype type) {
  constexpr size_t piece = 1 << 20;  // bounds MPI's own buffers, and keeps counts in 32 bits
  meet();
  int bytes = 0;
  check(MPI_Type_size(type, &bytes));
  for (size_t done = 0; done < count && size_ > 1; done += piece) {
    void* const place = static_cast<char*>(values) + done * bytes;
    const int length = static_cast<int>(std::min(piece, count - done));
    const bool first = rank_ == 0;
    check(MPI_Reduce(first ? MPI_IN_PLACE : place, first ? place : nullptr, length, type, MPI_SUM,
                     0, comm_));
    check(MPI_Bcast(place, length, type, 0, comm_));
  }
}

double Team::add_on_node(double value) {
  meet();
  MPI_Comm node = MPI_COMM_NULL;
  check(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  const int code = MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, node);
  MPI_Comm_free(&node);
  check(code);
  return value;
}

}  // namespace towline::mpi

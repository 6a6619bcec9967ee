#include "ledger.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <sstream>

namespace towline::lapack {
namespace {

struct Row {
  int64_t calls = 0;
  double seconds = 0;
  double volume = -1;
  tow_dtype type = TOW_FLOAT64;
  std::array<int64_t, 3> dimensions{};
};

struct Book {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, Row> rows;
};

constinit std::atomic<double> seconds_forgone{0};
// Never destroyed, since threads may make calls during the exit.
constinit std::atomic<Book*> book{nullptr};
constinit std::atomic<int> in_progress{0};
constinit thread_local double seconds_here = 0;

}  // namespace

double forgo(double seconds) { return seconds_forgone.fetch_add(seconds) + seconds; }

void start_recording() {
  if (is_recording()) return;
  book = new Book;
  // Another thread may have held the lock.
  pthread_atfork(nullptr, nullptr, [] { book = nullptr; });
}

bool is_recording() { return book != nullptr; }

Entry::Entry(tow_dtype type, const std::array<int64_t, 3>& dimensions, double volume)
    : type_(type), dimensions_(dimensions), volume_(volume) {
  if (!recorded_) return;
  ++in_progress;
  start_ = std::chrono::steady_clock::now();
}

Entry::~Entry() try {
  if (!recorded_) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  --in_progress;
  seconds_here += elapsed.count();
  std::ranges::replace_if(obstacle_, [](char each) { return each == '\t' || each == '\n'; }, ' ');
  const std::scoped_lock lock(book.load()->mutex);
  Row& row = book.load()->rows[{device_, obstacle_}];
  row.calls += 1;
  row.seconds += elapsed.count();
  if (volume_ > row.volume) row = {row.calls, row.seconds, volume_, type_, dimensions_};
} catch (const std::exception&) {
  return;  // the call goes unrecorded
}

std::string records() {
  if (!is_recording()) return "";
  std::ostringstream text;
  text.imbue(std::locale::classic());
  const std::scoped_lock lock(book.load()->mutex);
  for (const auto& [outcome, row] : book.load()->rows) {
    text << outcome.first << '\t' << outcome.second << '\t' << row.calls << '\t' << row.seconds
         << '\t' << row.type;
    for (const int64_t dimension : row.dimensions) text << '\t' << dimension;
    text << '\n';
  }
  return text.str();
}

double seconds_on_this_thread() { return seconds_here; }

int calls_in_progress() { return in_progress; }

}  // namespace towline::lapack

#include "core/platform/workers.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace towline::platform {

struct WorkerPool {
  std::mutex mutex;
  std::condition_variable work_came;
  std::condition_variable work_ended;
  std::vector<Team*> waiting;
  int threads = 0;
  int cores = usable_cores();
  int generation = fork_generation();
  WorkerPool* parents = nullptr;  // keeps an abandoned pool from counting as a leak

  // Never destroyed: its threads outlive every destructor.
  static WorkerPool& current() {
    static WorkerPool* pool = nullptr;
    const ProcessLock lock;
    if (pool == nullptr || pool->generation != fork_generation()) {
      auto* const fresh = new WorkerPool;
      fresh->parents = pool;
      pool = fresh;
    }
    return *pool;
  }

  [[noreturn]] void serve() {
    const NeutralThread neutral;
    std::unique_lock lock(mutex);
    while (true) {
      work_came.wait(lock, [this] { return !waiting.empty(); });
      Team& team = *waiting.front();
      if (--team.wanted_ == 0) waiting.erase(waiting.begin());
      ++team.running_;
      lock.unlock();
      std::exception_ptr failure;
      try {
        team.body_();
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (!team.failure_) team.failure_.swap(failure);
      if (--team.running_ == 0) work_ended.notify_all();
    }
  }
};

Team::Team(int helpers, std::function<void()> body) : body_(std::move(body)), wanted_(helpers) {
  if (helpers <= 0) return;
  WorkerPool& pool = WorkerPool::current();
  bool everyone = false;
  {
    const std::lock_guard lock(pool.mutex);
    int demand = helpers;
    for (const Team* other : pool.waiting) demand += other->wanted_ + other->running_;
    while (pool.threads < std::max(helpers, std::min(demand, pool.cores)) &&
           start_thread([&pool] { pool.serve(); })) {
      ++pool.threads;
    }
    pool.waiting.push_back(this);
    pool_ = &pool;
    everyone = 2 * helpers >= pool.threads;
  }
  if (everyone) {
    pool.work_came.notify_all();
  } else {
    for (int woken = 0; woken < helpers; ++woken) pool.work_came.notify_one();
  }
}

void Team::dismiss() {
  if (pool_ == nullptr) return;
  std::unique_lock lock(pool_->mutex);
  std::erase(pool_->waiting, this);
  pool_->work_ended.wait(lock, [this] { return running_ == 0; });
  pool_ = nullptr;
}

void Team::join() {
  dismiss();
  if (failure_) std::rethrow_exception(failure_);
}

void run_in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& body) {
  std::atomic<int64_t> next{0};
  const auto work = [&] {
    try {
      for (int64_t index = next++; index < count; index = next++) body(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  Team team(static_cast<int>(std::min<int64_t>(threads, count)) - 1, work);
  work();
  team.join();
}

}  // namespace towline::platform

#include "core/platform/process.hpp"

#include <pthread.h>
#include <sched.h>

#include <csignal>
#include <memory>

namespace towline::platform {
namespace {

// The C library moves the x87 unit's whole state, in a fifteenth of a tiny product's time. Mostly
// the modes are the default ones already, and only the vector unit's flags change.
#if defined(__x86_64__) && defined(__GLIBC__)
bool is_neutral(const std::fenv_t& words) {
  constexpr unsigned x87_default = 0x37F;
  constexpr unsigned vector_default = 0x1F80;
  constexpr unsigned vector_flags = 0x3F;
  return words.__control_word == x87_default && (words.__mxcsr & ~vector_flags) == vector_default;
}

bool read_if_neutral(std::fenv_t& words) {
  asm volatile("fnstcw %0; fnstsw %1; stmxcsr %2"
               : "=m"(words.__control_word), "=m"(words.__status_word), "=m"(words.__mxcsr));
  return is_neutral(words);
}

bool restore_if_neutral(const std::fenv_t& words) {
  std::fenv_t now{};
  if (!read_if_neutral(now) || !is_neutral(words) || now.__status_word != words.__status_word)
    return false;
  asm volatile("ldmxcsr %0" : : "m"(words.__mxcsr));
  return true;
}
#else
bool read_if_neutral(std::fenv_t& /*words*/) { return false; }
bool restore_if_neutral(const std::fenv_t& /*words*/) { return false; }
#endif

pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;
std::atomic<int> forks{0};
std::atomic<int> forks_waiting{0};
std::atomic<int> fork_delays{0};  // the threads that have one
thread_local int own_delays = 0;

void lock() { pthread_mutex_lock(&process_mutex); }
void unlock() { pthread_mutex_unlock(&process_mutex); }

void before_fork() {
  ++forks_waiting;
  // Bounded, because a thread that is loading a library may need a lock that fork has taken.
  wait_up_to(std::chrono::seconds(10), [] { return fork_delays == 0; });
  lock();
}

void after_fork_in_parent() {
  unlock();
  --forks_waiting;
}

void after_fork_in_child() {
  ++forks;
  forks_waiting = 0;
  fork_delays = 0;
  unlock();
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

[[gnu::destructor]] void finalise() { until_finalised().close(); }

}  // namespace

ProcessLock::ProcessLock() { lock(); }
ProcessLock::~ProcessLock() { unlock(); }

ForkDelay::ForkDelay() {
  if (own_delays++ > 0) return;
  for (++fork_delays; forks_waiting > 0; ++fork_delays) {
    --fork_delays;
    std::this_thread::sleep_for(nap);
  }
}

ForkDelay::~ForkDelay() {
  if (--own_delays == 0) --fork_delays;
}

int fork_generation() { return forks; }

NeutralThread::NeutralThread() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_);
  if (read_if_neutral(environment_)) return;
  std::fegetenv(&environment_);
  std::fesetenv(FE_DFL_ENV);
}

NeutralThread::~NeutralThread() {
  if (!restore_if_neutral(environment_)) std::fesetenv(&environment_);
  pthread_setcancelstate(state_, nullptr);
}

bool start_thread(std::function<void()> body) {
  using Body = std::function<void()>;
  auto owned = std::make_unique<Body>(std::move(body));
  const auto run = [](void* argument) -> void* {
    pthread_setname_np(pthread_self(), "towline");
    const std::unique_ptr<Body> work(static_cast<Body*>(argument));
    (*work)();
    return nullptr;
  };
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, run, owned.get()) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  std::ignore = owned.release();
  pthread_detach(thread);
  return true;
}

void on_one_core(const std::function<void()>& body) {
  struct Confinement : Immovable {
    cpu_set_t before{};
    bool confined = false;
    ~Confinement() {
      if (confined) sched_setaffinity(0, sizeof before, &before);
    }
  } state;
  if (const int core = sched_getcpu();
      core >= 0 && sched_getaffinity(0, sizeof state.before, &state.before) == 0) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    state.confined = sched_setaffinity(0, sizeof one, &one) == 0;
  }
  body();
}

}  // namespace towline::platform

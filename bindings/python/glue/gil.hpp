// Giving up and taking back the GIL, in a way that survives the interpreter's exit.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace glue {

// Runs code that may ask for the GIL. Before 3.14, Python ends a daemon thread that asks during
// exit with pthread_exit, whose unwinding through C++ frames would abort the process. Such a thread
// is parked here instead, as 3.14 itself does.
template <class Body>
void parking_at_exit(const Body& body) {
  struct Park {
    bool returned = false;
    ~Park() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } park;
  body();
  park.returned = true;
}

template <class Body>
void without_gil(const Body& body) {
  PyThreadState* const state = PyEval_SaveThread();
  body();
  parking_at_exit([&] { PyEval_RestoreThread(state); });
}

template <class Body>
void with_gil(const Body& body) {
  parking_at_exit([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    PyGILState_Release(state);
  });
}

}  // namespace glue

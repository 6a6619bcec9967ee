// What surrounds a call: its options, its progress and its status.
#pragma once

#include <Python.h>
#include <towline.h>

#include <chrono>

#include "glue/arrays.hpp"

namespace glue {

// Reads None, or the tuple that towline._options makes.
class OptionsArgument {
 public:
  bool read(PyObject* fields);
  tow_options* get() { return &options_; }

 private:
  static int32_t on_progress(double fraction, void* data);
  bool signals_are_due(double fraction);

  tow_options options_ = TOW_OPTIONS_INIT;
  ArrayArgument status_;
  PyObject* progress_ = Py_None;
  std::chrono::steady_clock::time_point signals_checked_;
  bool raised_ = false;
};

// Sets the function that turns (status, message) into an exception or a warning.
PyObject* set_status_handler(PyObject* handler);

// False when the call just made ends in a Python exception: its own, or one from its progress.
bool succeeded(tow_status status);

}  // namespace glue

#include "glue/calls.hpp"

#include "glue/gil.hpp"

namespace glue {
namespace {

// A busy Python thread keeps the GIL for 5 ms after each request, during which the GPU is not fed.
constexpr std::chrono::milliseconds kSignalInterval{100};

PyObject* status_handler = nullptr;

}  // namespace

bool OptionsArgument::read(PyObject* fields) {
  if (fields == Py_None) return true;
  PyObject* stream = nullptr;
  PyObject* status = nullptr;
  int watch_signals = 0;
  if (PyArg_ParseTuple(fields, "IzOiiOpOiidi", &options_.flags, &options_.device, &stream,
                       &options_.precision, &options_.check, &progress_, &watch_signals, &status,
                       &options_.assume_a, &options_.triangle, &options_.tolerance,
                       &options_.method) == 0) {
    return false;
  }
  if (status != Py_None) {
    if (!status_.read(status)) return false;
    options_.status = status_.get();
  }
  if (watch_signals != 0 || progress_ != Py_None) {
    options_.progress = on_progress;
    options_.progress_data = this;
    signals_checked_ = std::chrono::steady_clock::now();
  }
  options_.stream = PyLong_AsVoidPtr(stream);
  return PyErr_Occurred() == nullptr;
}

bool OptionsArgument::signals_are_due(double fraction) {
  // At the end the interpreter is about to check for itself.
  if (fraction >= 1) return false;
  const auto now = std::chrono::steady_clock::now();
  if (now - signals_checked_ < kSignalInterval) return false;
  signals_checked_ = now;
  return true;
}

// An exception stays set in the thread's state until the call has returned.
int32_t OptionsArgument::on_progress(double fraction, void* data) {
  auto& self = *static_cast<OptionsArgument*>(data);
  if (!self.raised_ && (self.progress_ != Py_None || self.signals_are_due(fraction))) {
    with_gil([&] {
      if (PyErr_CheckSignals() == 0 && self.progress_ != Py_None) {
        Py_DecRef(PyObject_CallFunction(self.progress_, "d", fraction));
      }
      self.raised_ = PyErr_Occurred() != nullptr;
    });
  }
  return self.raised_ ? 1 : 0;
}

PyObject* set_status_handler(PyObject* handler) {
  Py_DecRef(status_handler);
  status_handler = Py_NewRef(handler);
  return Py_NewRef(Py_None);
}

bool succeeded(tow_status status) {
  // The message is read here, before a finalizer can make another call on this thread.
  if (status != TOW_OK && PyErr_Occurred() == nullptr) {
    parking_at_exit(
        [&] { Py_DecRef(PyObject_CallFunction(status_handler, "iy", status, tow_last_error())); });
  }
  return PyErr_Occurred() == nullptr;
}

}  // namespace glue

#include "glue/calls.hpp"

#include "glue/gil.hpp"

namespace glue {
namespace {

// A busy Python thread keeps the GIL for 5 ms after each request, during which the GPU is not fed.
constexpr std::chrono::milliseconds kSignalInterval{100};

constexpr Py_ssize_t kFields = 12;

PyObject* status_handler = nullptr;

}  // namespace

bool OptionsArgument::read(PyObject* fields) {
  if (fields == Py_None) return true;
  if (PyTuple_Size(fields) != kFields) {
    PyErr_SetString(PyExc_TypeError, "the options are not those that towline makes");
    return false;
  }
  // PyArg_ParseTuple would take a tenth of a small call.
  Py_ssize_t place = 0;
  const auto next = [&] { return PyTuple_GetItem(fields, place++); };
  const auto integer = [&] { return static_cast<int32_t>(PyLong_AsLong(next())); };
  options_.flags = integer();
  if (PyObject* const device = next(); device != Py_None) {
    if (PyArg_Parse(device, "s", &options_.device) == 0) return false;
  }
  options_.stream = PyLong_AsVoidPtr(next());
  options_.precision = integer();
  options_.check = integer();
  progress_ = next();
  const bool watch_signals = next() == Py_True;
  PyObject* const status = next();
  options_.assume_a = integer();
  options_.triangle = integer();
  options_.tolerance = PyFloat_AsDouble(next());
  options_.method = integer();
  if (PyErr_Occurred() != nullptr) return false;
  if (status != Py_None) {
    if (!status_.read(status)) return false;
    options_.status = status_.get();
  }
  if (watch_signals || progress_ != Py_None) {
    options_.progress = on_progress;
    options_.progress_data = this;
    signals_checked_ = std::chrono::steady_clock::now();
  }
  return true;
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

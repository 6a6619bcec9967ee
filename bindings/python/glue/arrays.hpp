// Python's arrays as tow_array, and back. A function that fails has set a Python exception.
#pragma once

#include <Python.h>
#include <towline.h>

namespace glue {

// Borrows an array for one call: either an object with the buffer protocol, or a tuple that starts
// as describe()'s does.
class ArrayArgument {
 public:
  ArrayArgument() = default;
  ArrayArgument(const ArrayArgument&) = delete;
  ArrayArgument& operator=(const ArrayArgument&) = delete;
  ~ArrayArgument() { PyBuffer_Release(&buffer_); }

  bool read(PyObject* object) { return PyTuple_Check(object) ? unpack(object) : borrow(object); }
  tow_array* get() { return &array_; }

 private:
  bool borrow(PyObject* object);
  bool unpack(PyObject* fields);

  Py_buffer buffer_{};
  tow_array array_{};
};

// (address, element type, shape, strides, memory, flags, device)
PyObject* describe(const tow_array& array);

// Refuses a rank that tow_array cannot hold.
bool check_rank(Py_ssize_t rank);

// Reads a tuple of at most TOW_MAX_RANK integers.
bool read_axes(PyObject* tuple, int64_t* values, int32_t& rank);
PyObject* axes_to_python(const int64_t* values, int32_t rank);

}  // namespace glue

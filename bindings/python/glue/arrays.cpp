#include "glue/arrays.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

namespace glue {
namespace {

// Zero, which the library refuses, for all but its own types in this machine's byte order.
tow_dtype dtype_of(const Py_buffer& buffer) {
  constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
  std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  if (format.starts_with('=') || format.starts_with(kNativeOrder)) format.remove_prefix(1);
  if (format == "d") return TOW_FLOAT64;
  if (format == "Zd") return TOW_COMPLEX128;
  // Windows's long double is double.
  if (format == "g" && buffer.itemsize == sizeof(double)) return TOW_FLOAT64;
  if (format == "Zg" && buffer.itemsize == 2 * sizeof(double)) return TOW_COMPLEX128;
  if (format == "f") return TOW_FLOAT32;
  if (format == "Zf") return TOW_COMPLEX64;
  if (format == "i" || format == "l" || format == "q") {
    return buffer.itemsize == sizeof(int32_t) ? TOW_INT32 : TOW_INT64;
  }
  return 0;
}

}  // namespace

PyObject* axes_to_python(const int64_t* values, int32_t rank) {
  PyObject* tuple = PyTuple_New(rank);
  for (int32_t axis = 0; tuple != nullptr && axis < rank; ++axis) {
    PyObject* const value = PyLong_FromLongLong(values[axis]);
    if (value == nullptr || PyTuple_SetItem(tuple, axis, value) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

bool check_rank(Py_ssize_t rank) {
  if (rank >= 0 && rank <= TOW_MAX_RANK) return true;
  PyErr_Format(PyExc_ValueError, "an array has %zd axes, but at most %d are supported", rank,
               int{TOW_MAX_RANK});
  return false;
}

bool read_axes(PyObject* tuple, int64_t* values, int32_t& rank) {
  const Py_ssize_t count = PyTuple_Size(tuple);
  if (count < 0 || !check_rank(count)) return false;
  rank = static_cast<int32_t>(count);
  for (int32_t axis = 0; axis < rank; ++axis) {
    values[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
    if (PyErr_Occurred() != nullptr) return false;
  }
  return true;
}

bool ArrayArgument::borrow(PyObject* object) {
  if (PyObject_GetBuffer(object, &buffer_, PyBUF_RECORDS_RO) < 0) return false;
  if (!check_rank(buffer_.ndim)) return false;
  array_.data = buffer_.buf;
  array_.dtype = dtype_of(buffer_);
  array_.rank = buffer_.ndim;
  array_.memory = TOW_MEMORY_HOST;
  array_.flags = buffer_.readonly != 0 ? TOW_ARRAY_READ_ONLY : 0;
  std::copy_n(buffer_.shape, buffer_.ndim, array_.shape);
  std::copy_n(buffer_.strides, buffer_.ndim, array_.strides);
  return true;
}

bool ArrayArgument::unpack(PyObject* fields) {
  constexpr Py_ssize_t kFields = 6;
  if (PyTuple_Size(fields) < kFields) {
    PyErr_SetString(PyExc_TypeError, "a tuple is not an array");
    return false;
  }
  const auto field = [&](Py_ssize_t place) { return PyTuple_GetItem(fields, place); };
  int32_t stride_count = 0;
  if (!read_axes(field(2), array_.shape, array_.rank) ||
      !read_axes(field(3), array_.strides, stride_count)) {
    return false;
  }
  if (stride_count != array_.rank) {
    PyErr_Format(PyExc_ValueError, "an array has %d axes, but %d strides", array_.rank,
                 stride_count);
    return false;
  }
  array_.data = PyLong_AsVoidPtr(field(0));
  array_.dtype = static_cast<tow_dtype>(PyLong_AsLong(field(1)));
  array_.memory = static_cast<tow_memory>(PyLong_AsLong(field(4)));
  array_.flags = PyLong_AsUnsignedLongLong(field(kFields - 1));
  return PyErr_Occurred() == nullptr;
}

PyObject* describe(const tow_array& array) {
  return Py_BuildValue("(NiNNiKi)", PyLong_FromVoidPtr(array.data), array.dtype,
                       axes_to_python(array.shape, array.rank),
                       axes_to_python(array.strides, array.rank), array.memory,
                       static_cast<unsigned long long>(array.flags), array.device);
}

}  // namespace glue

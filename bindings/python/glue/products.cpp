#include "glue/products.hpp"

#include <algorithm>
#include <array>

#include "glue/calls.hpp"
#include "glue/gil.hpp"

namespace glue {
namespace {

constexpr int64_t kLongestSide = 64;

bool are_tiny_factors(const tow_array& a, const tow_array& b) {
  const bool is_floating = a.dtype != 0 && a.dtype != TOW_INT32 && a.dtype != TOW_INT64;
  return is_floating && a.dtype == b.dtype && a.rank == 2 && b.rank == 2 &&
         a.shape[1] == b.shape[0] && std::max({a.shape[0], a.shape[1], b.shape[1]}) <= kLongestSide;
}

PyObject* make_like(PyObject* model, int64_t rows, int64_t columns, PyObject* make) {
  static PyObject* const name = PyUnicode_InternFromString("dtype");
  PyObject* const dtype = PyObject_GetAttr(model, name);
  PyObject* const shape = axes_to_python(std::array{rows, columns}.data(), 2);
  PyObject* const made = dtype != nullptr && shape != nullptr
                             ? PyObject_CallFunctionObjArgs(make, shape, dtype, nullptr)
                             : nullptr;
  Py_XDECREF(dtype);
  Py_XDECREF(shape);
  return made;
}

}  // namespace

PyObject* multiply_if_tiny(PyObject* a, PyObject* b, PyObject* make) {
  ArrayArgument left;
  ArrayArgument right;
  if (!left.read(a) || !right.read(b) || !are_tiny_factors(*left.get(), *right.get())) {
    PyErr_Clear();  // the usual way says what is wrong
    return Py_NewRef(Py_None);
  }
  PyObject* const c = make_like(a, left.get()->shape[0], right.get()->shape[1], make);
  ArrayArgument product;
  if (c != nullptr && product.read(c)) {
    tow_status status = TOW_OK;
    without_gil([&] {
      status = tow_matmul(nullptr, TOW_NO_TRANSPOSE, TOW_NO_TRANSPOSE, nullptr, left.get(),
                          right.get(), nullptr, product.get(), nullptr);
    });
    if (succeeded(status)) return c;
  }
  Py_XDECREF(c);
  return nullptr;
}

}  // namespace glue

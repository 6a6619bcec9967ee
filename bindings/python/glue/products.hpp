// A tiny product, whose call would otherwise be spent in looking at its arrays from Python.
#pragma once

#include <Python.h>

namespace glue {

// a @ b in an array from make(shape, a.dtype), for NumPy's arrays. None unless they are matrices
// that fit each other, of one floating type, and so small that nobody waits for Ctrl-C.
PyObject* multiply_if_tiny(PyObject* a, PyObject* b, PyObject* make);

}  // namespace glue

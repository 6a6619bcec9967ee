// DLPack capsules, in both directions and with or without a version.
#pragma once

#include <Python.h>

namespace glue {

// The tensor's fields as describe() gives them, with element type 0 for one that Towline lacks.
// The capsule is not consumed: the memory lasts for as long as the caller keeps it.
PyObject* describe_dlpack(PyObject* capsule);

// A capsule that shares the ownership of a buffer. In the place of the whole buffer, a tuple that
// starts as describe()'s does and ends in the buffer gives a part of it.
PyObject* export_dlpack(PyObject* buffer, bool versioned, bool copied);

}  // namespace glue

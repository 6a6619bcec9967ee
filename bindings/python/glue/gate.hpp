// What towline.accel puts in front of a function. In Python it would add a microsecond to a call.
#pragma once

#include <Python.h>

namespace glue {

// The type Gate(small, large, array_type, place, keyword, limit). A call goes on to `large` if the
// argument at `place`, or else of that keyword, has at least limit[0] entries, and else to `small`.
// Only an `array_type` has any.
PyObject* gate_type();

}  // namespace glue

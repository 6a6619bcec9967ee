/* towline._native: the C ABI with Python's values. Outputs are returned, a status is raised or
 * warned, and the GIL is released. towline/_native.pyi gives the resulting signatures. */
%module _native

%{
#include "capi/src/private_flags.h"
#include "glue/arrays.hpp"
#include "glue/calls.hpp"
#include "glue/dlpack.hpp"
#include "glue/fills.hpp"
#include "glue/gate.hpp"
#include "glue/gil.hpp"
#include "glue/handles.hpp"
#include "glue/lists.hpp"
#include "glue/products.hpp"
%}

/* ---- Inputs ---- */

%typemap(in) const tow_array* (glue::ArrayArgument array) {
  if ($input != Py_None && !array.read($input)) SWIG_fail;
  $1 = $input != Py_None ? array.get() : nullptr;
}

%typemap(in) const tow_options* (glue::OptionsArgument options) {
  if (!options.read($input)) SWIG_fail;
  $1 = options.get();
}

%typemap(in) const tow_context_options* (tow_context_options options) {
  options = TOW_CONTEXT_OPTIONS_INIT;
  long long limit = 0;
  if (!PyArg_ParseTuple($input, "izL", &options.threads, &options.device, &limit)) SWIG_fail;
  options.memory_limit = limit;
  $1 = &options;
}

%typemap(in) (int32_t rank, const int64_t* shape) (int64_t extents[TOW_MAX_RANK]) {
  if (!glue::read_axes($input, extents, $1)) SWIG_fail;
  $2 = extents;
}

%typemap(in) const void* data {
  $1 = PyLong_AsVoidPtr($input);
  if (PyErr_Occurred()) SWIG_fail;
}

/* Bytes, because a path need not be valid text. */
%typemap(in) const char* folder {
  if (PyBytes_AsStringAndSize($input, &$1, nullptr) < 0) SWIG_fail;
}
%typemap(freearg) const char* folder "";

%typemap(in) (int32_t count, const tow_named_array* names) (glue::ArgumentList list) {
  if (!list.read_named($input)) SWIG_fail;
  $1 = list.count();
  $2 = list.named();
}

%typemap(in) (int32_t count, const tow_array* arguments) (glue::ArgumentList list),
             (int32_t count, const tow_array* arrays) (glue::ArgumentList list) {
  if (!list.read($input)) SWIG_fail;
  $1 = list.count();
  $2 = list.arrays();
}

%typemap(in) const tow_launch* (tow_launch launch) {
  launch = TOW_LAUNCH_INIT;
  if (!glue::read_launch($input, launch)) SWIG_fail;
  $1 = &launch;
}

%typemap(in) (const void* image, int64_t bytes) {
  char* contents = nullptr;
  Py_ssize_t length = 0;
  if (PyBytes_AsStringAndSize($input, &contents, &length) < 0) SWIG_fail;
  $1 = contents;
  $2 = length;
}

/* A bytearray that nothing else can reach, or for a length alone None. */
%typemap(in) (void* data, int64_t capacity), (const void* saved, int64_t bytes) {
  if ($input != Py_None && ($1 = PyByteArray_AsString($input)) == nullptr) SWIG_fail;
  $2 = $input != Py_None ? PyByteArray_Size($input) : 0;
}

/* Borrowed: the caller keeps the function alive. */
%typemap(in) (tow_fill fill, void* data) {
  $1 = glue::fill_from_python;
  $2 = $input;
}

/* ---- Outputs: a function has at most one ---- */

%typemap(out) tow_status {
  if (!glue::succeeded($1)) SWIG_fail;
  $result = Py_NewRef(Py_None);
}

%define RETURNS(PARAMETER, VALUE)
%typemap(argout) PARAMETER {
  Py_DECREF($result);
  $result = VALUE;
}
%enddef

%define SIZED_OUTPUT(TYPE, VALUE)
%typemap(in, numinputs=0) TYPE* (TYPE filled) {
  filled = {};
  filled.size = sizeof filled;
  $1 = &filled;
}
RETURNS(TYPE*, VALUE)
%enddef

/* Text may have been cut in the middle of a character, so it travels as bytes. */
SIZED_OUTPUT(tow_report,
             Py_BuildValue("(yyyddLd)", $1->device, $1->method, $1->reason, $1->seconds, $1->rcond,
                           static_cast<long long>($1->refinement_steps), $1->residual))
SIZED_OUTPUT(tow_factorization_info,
             Py_BuildValue("(iiLL)", $1->method, $1->dtype, static_cast<long long>($1->order),
                           static_cast<long long>($1->bytes)))
SIZED_OUTPUT(tow_context_info,
             Py_BuildValue("(yiLLL)", $1->device, $1->threads,
                           static_cast<long long>($1->memory_limit),
                           static_cast<long long>($1->memory_in_use),
                           static_cast<long long>($1->memory_kept)))
SIZED_OUTPUT(tow_device_info,
             Py_BuildValue("(yL(ii)i)", $1->name, static_cast<long long>($1->memory),
                           $1->capability_major, $1->capability_minor, $1->multiprocessors))

%typemap(in, numinputs=0) int64_t* bytes (int64_t length) "$1 = &length;"
RETURNS(int64_t* bytes, PyLong_FromLongLong(*$1))

/* A pattern without const also matches const parameters that have no typemap of their own. */
%typemap(in, numinputs=0) tow_array* array (tow_array view) "$1 = &view;"
RETURNS(tow_array* array, glue::describe(*$1))
%typemap(argout) const tow_array* array "";
%typemap(in) const tow_array* array = const tow_array*;

%typemap(in, numinputs=0) (tow_memory* memory, int32_t* device) (tow_memory kind, int32_t index) {
  $1 = &kind;
  $2 = &index;
}
RETURNS(%arg((tow_memory* memory, int32_t* device)), Py_BuildValue("(ii)", *$1, *$2))

/* A formula's result, and a byte for each name that says whether it is written. */
%typemap(in) (int32_t count, const tow_named_array* names, tow_array* result, int32_t* written)
    (glue::ArgumentList list, tow_array view) {
  if (!list.read_named($input)) SWIG_fail;
  $1 = list.count();
  $2 = list.named();
  $3 = &view;
  $4 = list.written();
}
RETURNS(%arg((int32_t count, const tow_named_array* names, tow_array* result, int32_t* written)),
        Py_BuildValue("(NN)", glue::describe(*$3), list$argnum.written_to_python()))

/* It quotes source, which need not be valid text. */
%typemap(out) const char* tow_last_compiler_log "$result = PyBytes_FromString($1);"

/* ---- Handles ---- */

%define HANDLE(TYPE, RELEASE)
%typemap(in) TYPE {
  $1 = static_cast<TYPE>(glue::handle_of($input));
  if (PyErr_Occurred()) SWIG_fail;
}
%typemap(in, numinputs=0) TYPE* (glue::NewHandle<TYPE, RELEASE> made) "$1 = made.place();"
RETURNS(TYPE*, made$argnum.to_python())
%enddef

HANDLE(tow_context, tow_context_release)
HANDLE(tow_buffer, tow_free)
HANDLE(tow_factorization, tow_factorization_release)
HANDLE(tow_kernel, tow_kernel_release)
HANDLE(tow_operator, tow_operator_release)

/* Someone else owns this one. */
%typemap(in, numinputs=0) tow_context* previous (tow_context handle) "$1 = &handle;"
RETURNS(tow_context* previous, PyLong_FromVoidPtr(*$1))

/* A Python array keeps its buffer's handle, and a second owner would free it early. */
%ignore tow_buffer_find;

/* ---- The glue's own functions, which need the GIL ---- */

namespace glue {
PyObject* set_status_handler(PyObject* handler);
PyObject* multiply_if_tiny(PyObject* a, PyObject* b, PyObject* make);
PyObject* gate_type();
PyObject* describe_dlpack(PyObject* capsule);
PyObject* export_dlpack(PyObject* buffer, bool versioned, bool copied);
}

/* ---- The C ABI ---- */

%exception "glue::without_gil([&] { $action });"

/* These never wait, and taking the GIL back from a busy thread costs milliseconds. */
%noexception tow_buffer_view;
%noexception tow_context_set_default;
%noexception tow_evaluate_describe;
%noexception tow_factorization_describe;
%noexception tow_last_compiler_log;
%noexception tow_last_report;
%noexception tow_operator_describe;

%rename("$ignore", %$isclass) "";

%include "towline.i"
%constant int TOW_PRIVATE_JUDGE_FACTORS = TOW_PRIVATE_JUDGE_FACTORS;

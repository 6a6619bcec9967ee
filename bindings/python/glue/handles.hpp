// The library's handles as capsules that own them, so that no exception between a call and its
// Python wrapper can leak one.
#pragma once

#include <Python.h>
#include <towline.h>

#include <memory>
#include <new>
#include <utility>

#include "glue/gil.hpp"

namespace glue {

// Counted outside Python, so that the last owner needs neither the GIL nor an interpreter.
using SharedHandle = std::shared_ptr<void>;

// May throw std::bad_alloc.
PyObject* capsule_of(SharedHandle handle);

// Null, with an exception set, for any other object than capsule_of()'s.
const SharedHandle* shared_handle_of(PyObject* capsule);

// Reads a capsule, or an integer that someone else owns, or None.
void* handle_of(PyObject* object);

// Receives a handle from the library, and releases it unless it reaches Python.
template <class Handle, tow_status (*release)(Handle)>
class NewHandle {
 public:
  NewHandle() = default;
  NewHandle(const NewHandle&) = delete;
  NewHandle& operator=(const NewHandle&) = delete;
  ~NewHandle() {
    if (handle_ != nullptr) without_gil([&] { release(handle_); });
  }

  Handle* place() { return &handle_; }

  PyObject* to_python() {
    try {
      return capsule_of(SharedHandle(std::exchange(handle_, nullptr), release));
    } catch (const std::bad_alloc&) {
      return PyErr_NoMemory();
    }
  }

 private:
  Handle handle_ = nullptr;
};

}  // namespace glue

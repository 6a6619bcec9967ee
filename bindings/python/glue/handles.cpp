#include "glue/handles.hpp"

namespace glue {
namespace {

constexpr const char* kCapsuleName = "towline.handle";

// Freeing device memory waits for the GPU, which may itself be waiting for a Python callback.
void destroy(PyObject* capsule) {
  const SharedHandle* const handle = shared_handle_of(capsule);
  without_gil([&] { delete handle; });
}

}  // namespace

PyObject* capsule_of(SharedHandle handle) {
  auto* const owned = new SharedHandle(std::move(handle));
  PyObject* const capsule = PyCapsule_New(owned, kCapsuleName, destroy);
  if (capsule == nullptr) delete owned;
  return capsule;
}

const SharedHandle* shared_handle_of(PyObject* capsule) {
  return static_cast<const SharedHandle*>(PyCapsule_GetPointer(capsule, kCapsuleName));
}

void* handle_of(PyObject* object) {
  if (object == Py_None) return nullptr;
  if (PyLong_Check(object)) return PyLong_AsVoidPtr(object);
  const SharedHandle* const handle = shared_handle_of(object);
  return handle != nullptr ? handle->get() : nullptr;
}

}  // namespace glue

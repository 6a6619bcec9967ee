#include "glue/gate.hpp"

#include <array>

namespace glue {
namespace {

struct Gate {
  PyObject head;
  PyObject* given;  // keeps the others alive
  PyObject* for_small;
  PyObject* for_large;
  PyTypeObject* array_type;
  Py_ssize_t place;
  PyObject* keyword;
  PyObject* limit;
};

PyObject* make(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* const self = PyType_GenericAlloc(type, 0);
  if (self == nullptr) return nullptr;
  Gate& gate = *reinterpret_cast<Gate*>(self);
  gate.given = Py_NewRef(arguments);
  if (PyArg_ParseTuple(arguments, "OOO!nUO!", &gate.for_small, &gate.for_large, &PyType_Type,
                       &gate.array_type, &gate.place, &gate.keyword, &PyList_Type,
                       &gate.limit) != 0) {
    return self;
  }
  Py_DECREF(self);
  return nullptr;
}

void destroy(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  Py_XDECREF(reinterpret_cast<Gate*>(self)->given);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

// -1 after an exception.
int is_large(const Gate& gate, PyObject* arguments, PyObject* keywords) {
  static PyObject* const name = PyUnicode_InternFromString("size");
  PyObject* const first = gate.place < PyTuple_Size(arguments)
                              ? PyTuple_GetItem(arguments, gate.place)
                          : keywords != nullptr ? PyDict_GetItem(keywords, gate.keyword)
                                                : nullptr;
  PyObject* const size = first != nullptr && PyObject_TypeCheck(first, gate.array_type) != 0
                             ? PyObject_GetAttr(first, name)
                             : PyLong_FromLong(0);
  if (size == nullptr) return -1;
  PyObject* const least = PyList_GetItem(gate.limit, 0);
  const int verdict = least != nullptr ? PyObject_RichCompareBool(size, least, Py_GE) : -1;
  Py_DECREF(size);
  return verdict;
}

PyObject* call(PyObject* self, PyObject* arguments, PyObject* keywords) {
  const Gate& gate = *reinterpret_cast<Gate*>(self);
  const int verdict = is_large(gate, arguments, keywords);
  if (verdict < 0) return nullptr;
  return PyObject_Call(verdict > 0 ? gate.for_large : gate.for_small, arguments, keywords);
}

}  // namespace

PyObject* gate_type() {
  std::array<PyType_Slot, 4> slots{{{Py_tp_new, reinterpret_cast<void*>(make)},
                                    {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                    {Py_tp_call, reinterpret_cast<void*>(call)},
                                    {0, nullptr}}};
  PyType_Spec spec{"towline._native.Gate", sizeof(Gate), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  return PyType_FromSpec(&spec);
}

}  // namespace glue

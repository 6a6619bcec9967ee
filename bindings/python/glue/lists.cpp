#include "glue/lists.hpp"

#include <algorithm>
#include <new>

namespace glue {

bool ArgumentList::reserve(Py_ssize_t count) {
  if (count < 0) return false;
  try {
    items_ = std::make_unique<Item[]>(count);
    arrays_.reserve(count);
    named_.reserve(count);
    written_.resize(count);
    return true;
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
    return false;
  }
}

bool ArgumentList::add(PyObject* object) {
  Item& item = items_[arrays_.size()];
  const auto add_number = [&](void* data, tow_dtype dtype, uint64_t flags = 0) {
    arrays_.push_back({data, dtype, 0, TOW_MEMORY_HOST, 0, TOW_ARRAY_WEAK | flags, {}, {}});
  };
  if (PyBool_Check(object)) {
    item.truth = object == Py_True ? 1 : 0;
    add_number(&item.truth, TOW_INT32, TOW_ARRAY_LOGICAL);
  } else if (PyLong_CheckExact(object)) {
    int overflow = 0;
    item.whole = PyLong_AsLongLongAndOverflow(object, &overflow);
    item.real[0] = PyLong_AsDouble(object);
    overflow == 0 ? add_number(&item.whole, TOW_INT64) : add_number(item.real.data(), TOW_FLOAT64);
  } else if (PyFloat_CheckExact(object) || PyComplex_CheckExact(object)) {
    item.real = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)};
    add_number(item.real.data(), PyFloat_CheckExact(object) ? TOW_FLOAT64 : TOW_COMPLEX128);
  } else if (item.array.read(object)) {
    arrays_.push_back(*item.array.get());
  }
  return PyErr_Occurred() == nullptr;
}

bool ArgumentList::read(PyObject* list) {
  if (!reserve(PyList_Size(list))) return false;
  for (size_t index = 0; index < written_.size(); ++index) {
    if (!add(PyList_GetItem(list, static_cast<Py_ssize_t>(index)))) return false;
  }
  return true;
}

bool ArgumentList::read_named(PyObject* dictionary) {
  if (!reserve(PyDict_Size(dictionary))) return false;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(dictionary, &place, &key, &value) != 0;) {
    const char* name = nullptr;
    if (PyArg_Parse(key, "s", &name) == 0 || !add(value)) return false;
    named_.push_back({name, arrays_.back()});
  }
  return true;
}

PyObject* ArgumentList::written_to_python() const {
  PyObject* const bytes = PyBytes_FromStringAndSize(nullptr, count());
  if (bytes != nullptr) std::ranges::copy(written_, PyBytes_AsString(bytes));
  return bytes;
}

bool read_launch(PyObject* fields, tow_launch& launch) {
  std::array<int64_t, TOW_MAX_RANK> numbers{};
  int32_t count = 0;
  if (!read_axes(fields, numbers.data(), count)) return false;
  std::copy_n(&numbers[0], 3, launch.grid);
  std::copy_n(&numbers[3], 3, launch.block);
  launch.shared_bytes = static_cast<int32_t>(std::clamp<int64_t>(numbers[6], -1, INT32_MAX));
  return true;
}

}  // namespace glue

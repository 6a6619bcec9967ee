// The arguments of formulas and kernels. A function that fails has set a Python exception.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "glue/arrays.hpp"

namespace glue {

// Borrows for one call what ArrayArgument does, and takes Python's own numbers as weak ones.
class ArgumentList {
 public:
  bool read(PyObject* list);
  bool read_named(PyObject* dictionary);

  int32_t count() const { return static_cast<int32_t>(arrays_.size()); }
  tow_array* arrays() { return arrays_.data(); }
  tow_named_array* named() { return named_.data(); }
  int32_t* written() { return written_.data(); }
  PyObject* written_to_python() const;

 private:
  struct Item {
    ArrayArgument array;
    std::array<double, 2> real{};
    int64_t whole = 0;
    int32_t truth = 0;
  };

  bool reserve(Py_ssize_t count);
  bool add(PyObject* object);

  std::unique_ptr<Item[]> items_;
  std::vector<tow_array> arrays_;
  std::vector<tow_named_array> named_;
  std::vector<int32_t> written_;
};

// Reads the grid's three numbers, the block's three, and the bytes of shared memory.
bool read_launch(PyObject* fields, tow_launch& launch);

}  // namespace glue

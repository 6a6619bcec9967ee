#include "glue/dlpack.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

#include "glue/arrays.hpp"
#include "glue/calls.hpp"
#include "glue/handles.hpp"

namespace glue {
namespace {

// The layouts and numbers below are fixed by the DLPack protocol, major version 1.
constexpr uint32_t kMajorVersion = 1;
constexpr int32_t kCpu = 1;
constexpr int32_t kCuda = 2;
constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kCopied = 2;

struct ElementType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  bool operator==(const ElementType&) const = default;
  [[nodiscard]] int64_t bytes() const { return bits / 8; }
};

struct Tensor {
  void* data;
  int32_t device_type;
  int32_t device;
  int32_t rank;
  ElementType type;
  int64_t* shape;
  int64_t* strides;  // in elements; null means row-major
  uint64_t offset;
};

struct Unversioned {
  static constexpr const char* kName = "dltensor";
  Tensor tensor;
  void* manager;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  uint32_t major;
  uint32_t minor;
  void* manager;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Tensor tensor;
};

// In the order of tow_dtype, from TOW_FLOAT32.
constexpr std::array<ElementType, 6> kTypes{
    {{2, 32, 1}, {2, 64, 1}, {5, 64, 1}, {5, 128, 1}, {0, 32, 1}, {0, 64, 1}}};

PyObject* describe_tensor(const Tensor& tensor, bool read_only) {
  if (!check_rank(tensor.rank)) return nullptr;
  const auto* const type = std::ranges::find(kTypes, tensor.type);
  tow_array array{};
  array.data = static_cast<std::byte*>(tensor.data) + tensor.offset;
  array.dtype =
      type != kTypes.end() ? TOW_FLOAT32 + static_cast<tow_dtype>(type - kTypes.begin()) : 0;
  array.rank = tensor.rank;
  array.memory = tensor.device_type == kCuda ? TOW_MEMORY_DEVICE : TOW_MEMORY_AUTO;
  array.device = tensor.device;
  array.flags = read_only ? TOW_ARRAY_READ_ONLY : 0;
  // Unsigned, because CuPy divides negative strides as unsigned numbers: wrapping undoes that.
  uint64_t row_major = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    const uint64_t step = tensor.strides != nullptr ? tensor.strides[axis] : row_major;
    array.shape[axis] = tensor.shape[axis];
    array.strides[axis] = static_cast<int64_t>(step * tensor.type.bytes());
    row_major *= tensor.shape[axis];
  }
  return describe(array);
}

template <class Managed>
Managed* unconsumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
}

// Holds nothing of Python's, so a consumer may delete it on any thread, even after Python's exit.
template <class Managed>
struct Export {
  SharedHandle buffer;
  tow_array array;
  Managed managed;
};

template <class Managed>
PyObject* export_as(const SharedHandle& buffer, const tow_array& view, uint64_t flags) {
  auto* const shared = new (std::nothrow) Export<Managed>{buffer, view, {}};
  if (shared == nullptr) return PyErr_NoMemory();
  tow_array& array = shared->array;
  const ElementType type = kTypes[array.dtype - TOW_FLOAT32];
  for (int32_t axis = 0; axis < array.rank; ++axis) array.strides[axis] /= type.bytes();

  const bool on_gpu = array.memory == TOW_MEMORY_DEVICE;
  Managed& managed = shared->managed;
  managed.tensor = {.data = array.data,
                    .device_type = on_gpu ? kCuda : kCpu,
                    .device = on_gpu ? array.device : 0,
                    .rank = array.rank,
                    .type = type,
                    .shape = array.shape,
                    .strides = array.strides,
                    .offset = 0};
  managed.manager = shared;
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager); };
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.major = kMajorVersion;
    managed.flags = flags;
  }

  PyObject* const capsule = PyCapsule_New(&managed, Managed::kName, [](PyObject* self) {
    if (auto* const left = unconsumed<Managed>(self)) without_gil([&] { left->deleter(left); });
  });
  if (capsule == nullptr) delete shared;
  return capsule;
}

}  // namespace

PyObject* describe_dlpack(PyObject* capsule) {
  // Without a version there is no way to say read-only, and JAX's arrays are.
  if (const auto* const old = unconsumed<Unversioned>(capsule)) {
    return describe_tensor(old->tensor, true);
  }
  const auto* const managed = unconsumed<Versioned>(capsule);
  if (managed == nullptr || managed->major != kMajorVersion) {
    PyErr_SetString(PyExc_BufferError, "__dlpack__ gave no unused capsule of version 0 or 1");
    return nullptr;
  }
  // Writing to a copy would be lost.
  return describe_tensor(managed->tensor, (managed->flags & (kReadOnly | kCopied)) != 0);
}

PyObject* export_dlpack(PyObject* buffer, bool versioned, bool copied) {
  const bool is_part = PyTuple_Check(buffer);
  PyObject* const owner = is_part ? PyTuple_GetItem(buffer, PyTuple_Size(buffer) - 1) : buffer;
  const SharedHandle* const handle = owner != nullptr ? shared_handle_of(owner) : nullptr;
  tow_array view{};
  if (handle == nullptr ||
      !succeeded(tow_buffer_view(static_cast<tow_buffer>(handle->get()), &view))) {
    return nullptr;
  }
  if (is_part) {
    ArrayArgument part;
    if (!part.read(buffer)) return nullptr;
    part.get()->device = view.device;
    view = *part.get();
  }
  return versioned ? export_as<Versioned>(*handle, view, copied ? kCopied : 0)
                   : export_as<Unversioned>(*handle, view, 0);
}

}  // namespace glue

// Checks the caller's structs and turns them into the core's.
#include "capi/src/boundary.hpp"
#include "capi/src/private_flags.h"
#include "core/runtime/device_state.hpp"

namespace towline {
namespace {

void check_strides(const Array& array) {
  constexpr int64_t address_space = int64_t{1} << 57;
  for (int axis = 0; axis < array.rank; ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(array.shape[axis] - 1, array.strides[axis], &reach) ||
        reach > address_space || reach < -address_space) {
      fail(TOW_ERROR_ARGUMENT, array.name, " has a stride of ", array.strides[axis],
           " bytes, which reaches beyond any memory");
    }
  }
}

int locate(const Array& array, tow_memory claimed) {
  if (claimed == TOW_MEMORY_HOST || claimed == TOW_MEMORY_PINNED) return on_host;
  const Extent extent = array.extent();
  const Location first = driver().locate(extent.begin);
  if (first.memory == TOW_MEMORY_HOST && claimed == TOW_MEMORY_DEVICE) {
    driver().check_not_lost();
    fail(TOW_ERROR_ARGUMENT, array.name,
         " is marked as device memory, but no GPU knows its address",
         "; it may have been freed, or ended by a device reset or a fork");
  }
  if (first.gpu != on_host && driver().locate(extent.end - 1).gpu != first.gpu) {
    fail(TOW_ERROR_ARGUMENT, array.name, " reaches beyond the end of its device memory");
  }
  return first.gpu;
}

}  // namespace

void require_range(int64_t value, int64_t lowest, int64_t highest, const char* name) {
  if (value < lowest || value > highest) {
    fail(TOW_ERROR_ARGUMENT, name, " is ", value, ", but it must be from ", lowest, " to ",
         highest);
  }
}

uint32_t size_of_struct(const void* sized, const char* name) {
  constexpr uint32_t largest = 65536;
  uint32_t size = 0;
  std::memcpy(&size, sized, sizeof size);
  if (size < sizeof size || size > largest || size % 4 != 0) {
    fail(TOW_ERROR_ARGUMENT, name, " has a size of ", size, "; start it from its _INIT macro");
  }
  return size;
}

void write_text(std::string_view words, char* destination, size_t capacity) noexcept {
  size_t length = std::min(words.size(), capacity - 1);
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (length > 0 && length < words.size() && continues_character(words[length])) --length;
  std::memcpy(destination, words.data(), length);
  destination[length] = '\0';
}

Type read_type(tow_dtype dtype, const char* name) {
  if (dtype < TOW_FLOAT32 || dtype > TOW_INT64) {
    fail(TOW_ERROR_TYPE, name, " has the unknown element type ", dtype);
  }
  return static_cast<Type>(dtype);
}

Transpose read_transpose(tow_transpose transpose, const char* name) {
  require_range(transpose, TOW_NO_TRANSPOSE, TOW_CONJUGATE_TRANSPOSE, name);
  return static_cast<Transpose>(transpose);
}

Array read_array(const tow_array* array, const char* name) {
  const tow_array& given = required(array, name);
  if ((given.flags & ~uint64_t{TOW_ARRAY_READ_ONLY}) != 0) {
    fail(TOW_ERROR_ARGUMENT, name,
         " has unknown flags, or came from tow_matrix with an unknown order");
  }
  if (given.memory < TOW_MEMORY_AUTO || given.memory > TOW_MEMORY_DEVICE) {
    fail(TOW_ERROR_ARGUMENT, name, " has the unknown memory kind ", given.memory);
  }
  Array result{.name = name,
               .data = static_cast<std::byte*>(given.data),
               .type = read_type(given.dtype, name),
               .rank = given.rank,
               .read_only = (given.flags & TOW_ARRAY_READ_ONLY) != 0};
  check_shape(name, result.type, given.rank, given.shape);
  std::copy_n(given.shape, given.rank, result.shape.begin());
  if (result.count() == 0) return result;
  for (int axis = 0; axis < given.rank; ++axis) {
    result.strides[axis] = given.shape[axis] > 1 ? given.strides[axis] : 0;
  }
  if (given.data == nullptr) fail(TOW_ERROR_ARGUMENT, name, " has null data");
  check_strides(result);
  result.gpu = locate(result, given.memory);
  return result;
}

std::optional<Array> read_optional(const tow_array* array, const char* name) {
  if (array == nullptr) return std::nullopt;
  return read_array(array, name);
}

tow_array write_array(const Array& array, tow_memory memory) {
  tow_array result{array.data,
                   static_cast<tow_dtype>(array.type),
                   array.rank,
                   memory,
                   std::max(array.gpu, 0),
                   0,
                   {},
                   {}};
  std::ranges::copy(array.shape, result.shape);
  std::ranges::copy(array.strides, result.strides);
  return result;
}

void read_options(const tow_options& options, Call& call) {
  constexpr uint32_t known_flags = uint32_t{TOW_OVERWRITE_A} | uint32_t{TOW_UNIT_DIAGONAL} |
                                   uint32_t{TOW_KEEP_OTHER_TRIANGLE} |
                                   uint32_t{TOW_PRIVATE_JUDGE_FACTORS};
  if ((options.flags & ~known_flags) != 0) {
    fail(TOW_ERROR_ARGUMENT, "options.flags has bits that this version of Towline does not know");
  }
  require_range(options.index_base, 0, 1, "options.index_base");
  require_range(options.precision, TOW_PRECISION_AUTO, TOW_PRECISION_MIXED, "options.precision");
  require_range(options.check, TOW_CHECK_FULL, TOW_CHECK_SAMPLED, "options.check");
  require_range(options.method, TOW_METHOD_AUTO, TOW_METHOD_COMPRESSED, "options.method");
  require_range(options.reserved_2, 0, 0, "options.reserved_2");
  if (!(options.tolerance >= 0 && options.tolerance < 1)) {
    fail(TOW_ERROR_ARGUMENT, "tolerance is ", options.tolerance,
         ", but it must be between 0 and 1");
  }
  require_range(options.reserved, 0, 0, "options.reserved");
  require_range(options.assume_a, TOW_ASSUME_GENERAL, TOW_ASSUME_TRIDIAGONAL, "options.assume_a");
  require_range(options.triangle, TOW_TRIANGLE_DEFAULT, TOW_TRIANGLE_UPPER, "options.triangle");
  if (options.device != nullptr)
    call.device_option = DeviceRequest::parse(options.device, "the device");
  if (options.status != nullptr) call.status = read_array(options.status, "status");
  call.stream = options.stream;
  call.overwrite_a = (options.flags & TOW_OVERWRITE_A) != 0;
  call.judges_factors = (options.flags & TOW_PRIVATE_JUDGE_FACTORS) != 0;
  call.unit_diagonal = (options.flags & TOW_UNIT_DIAGONAL) != 0;
  if ((options.flags & TOW_KEEP_OTHER_TRIANGLE) != 0) call.other_triangle = UpperHalf::kept;
  call.assume_a = options.assume_a;
  call.triangle = options.triangle;
  call.check = options.check != TOW_CHECK_NONE;
  call.sampled = options.check == TOW_CHECK_SAMPLED;
  call.tolerance = options.tolerance;
  call.method = options.method;
  call.index_base = options.index_base;
  call.precision = options.precision;
  call.progress = Progress(options.progress, options.progress_data);
}

}  // namespace towline

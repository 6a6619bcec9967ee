// Formulas and kernels. Part of <towline.hpp>.
#ifndef TOWLINE_FORMULA_HPP
#define TOWLINE_FORMULA_HPP

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "call.hpp"
#include "memory.hpp"

namespace towline {
inline namespace v0 {

// An array, or a copy of a number. Like a literal, a number takes the precision of what it meets.
class Argument {
  template <class T>
  static constexpr bool is_number = std::is_arithmetic_v<T> || dtype_of<T> != 0;

 public:
  template <class T, std::enable_if_t<!is_number<std::decay_t<T>> && std::is_convertible_v<T, View>,
                                      int> = 0>
  Argument(T&& array) : view_(implicit(std::forward<T>(array))) {}

  template <class T, std::enable_if_t<is_number<T>, int> = 0>
  Argument(T number) : view_(tow_array{}) {
    if constexpr (std::is_same_v<T, bool>) {
      keep(int32_t{number}, TOW_ARRAY_LOGICAL);
    } else if constexpr (std::is_integral_v<T>) {
      if (number > 0 && static_cast<int64_t>(number) < 0) {
        throw ArgumentError(TOW_ERROR_ARGUMENT,
                            std::to_string(number) + " does not fit an int64_t");
      }
      keep(static_cast<int64_t>(number));
    } else {
      keep(number);
    }
  }

  const tow_array& get() const { return view_.get(); }

 private:
  static View implicit(View view) { return view; }

  template <class T>
  void keep(T number, uint64_t flags = 0) {
    const auto copy = std::make_shared<T>(number);
    tow_array array = View::of_scalar(*copy).get();
    array.flags = flags | TOW_ARRAY_WEAK;
    view_ = array;
    number_ = copy;
  }

  View view_;
  std::shared_ptr<const void> number_;
};

// Written as {{"x", x}, {"k", 2.0}}.
struct Named {
  Named(std::string its_name, Argument its_value)
      : name(std::move(its_name)), value(std::move(its_value)) {}
  std::string name;
  Argument value;
};

namespace detail {

// C would take a null character for the end of the text.
inline const char* whole(const std::string& text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw ArgumentError(TOW_ERROR_ARGUMENT, "the text holds a null character");
}

inline std::vector<tow_named_array> table_of(const std::vector<Named>& names) {
  std::vector<tow_named_array> table;
  table.reserve(names.size());
  for (const Named& each : names) table.push_back({whole(each.name), each.value.get()});
  return table;
}

inline void evaluate(const std::string& formula, const std::vector<Named>& names,
                     const tow_array* result, const Options& options) {
  const auto table = table_of(names);
  call(options, [&](const tow_options* raw) {
    return tow_evaluate(options.context, whole(formula), static_cast<int32_t>(table.size()),
                        table.data(), result, raw);
  });
}

}  // namespace detail

// Runs a formula that ends in an assignment, such as "z = z**2".
inline void evaluate(const std::string& formula, const std::vector<Named>& names,
                     const Options& options = {}) {
  detail::evaluate(formula, names, nullptr, options);
}

// Runs a formula, and puts its last expression in result.
inline void evaluate(const std::string& formula, const std::vector<Named>& names,
                     const View& result, const Options& options = {}) {
  detail::evaluate(formula, names, &result.get(), options);
}

// Returns the last expression, by rows. It is on a GPU if any of the arrays is.
template <class T>
Array<T> evaluate(const std::string& formula, const std::vector<Named>& names,
                  const Options& options = {}) {
  const auto table = detail::table_of(names);
  tow_array wanted{};
  detail::check(tow_evaluate_describe(detail::whole(formula), static_cast<int32_t>(table.size()),
                                      table.data(), &wanted, nullptr, nullptr));
  Options place;
  place.context = options.context;
  for (const tow_named_array& each : table) {
    tow_memory memory = TOW_MEMORY_HOST;
    int32_t gpu = -1;
    if (each.array.data != nullptr) detail::check(tow_memory_kind(each.array.data, &memory, &gpu));
    if (gpu >= 0 && place.device.empty()) place.device = "cuda:" + std::to_string(gpu);
  }
  Array<T> result(View(wanted).shape(), place.device.empty() ? Memory::host : Memory::device,
                  Order::row_major, place);
  towline::evaluate(formula, names, result, options);
  return result;
}

// A number of blocks or of threads, along up to three axes.
struct Extent {
  template <class X, class Y = int, class Z = int, std::enable_if_t<std::is_integral_v<X>, int> = 0>
  Extent(X along_x, Y along_y = 1, Z along_z = 1)
      : x(static_cast<int64_t>(along_x)),
        y(static_cast<int64_t>(along_y)),
        z(static_cast<int64_t>(along_z)) {}
  int64_t x, y, z;
};

struct Launch {
  Extent grid = 1;
  Extent block = 1;
  int32_t shared_bytes = 0;
};

// A CUDA kernel. Making one needs no GPU, and many threads may launch it at once.
class Kernel {
 public:
  // Compiles the __global__ function `name`. flags are NVRTC's, with spaces between them.
  Kernel(const std::string& source, const std::string& name, const std::string& flags = "",
         const Options& options = {}) {
    try {
      handle_ = detail::make<tow_kernel>(options, [&](tow_kernel* made, const tow_options* raw) {
        return tow_kernel_compile(options.context, detail::whole(source), detail::whole(name),
                                  detail::whole(flags), made, raw);
      });
    } catch (const CompileError& error) {
      const std::string log = tow_last_compiler_log();
      if (log.empty()) throw;
      throw CompileError(error.status(), "Kernel: " + name + " did not compile:\n" + log);
    }
    log_ = tow_last_compiler_log();
  }

  // Takes a kernel from the bytes of PTX or a cubin. For an extern "C" kernel, parameters declares
  // its parameters, as in "const double* x, int n".
  template <class Bytes>
  static Kernel load(const Bytes& image, const std::string& name,
                     const std::optional<std::string>& parameters = std::nullopt,
                     const Options& options = {}) {
    static_assert(sizeof *std::data(image) == 1, "an image is a container of bytes");
    return Kernel(detail::make<tow_kernel>(options, [&](tow_kernel* made, const tow_options* raw) {
      return tow_kernel_load(options.context, std::data(image),
                             static_cast<int64_t>(std::size(image)), detail::whole(name),
                             parameters ? detail::whole(*parameters) : nullptr, made, raw);
    }));
  }

  operator tow_kernel() const { return handle_.get(); }

  // The compiler's warnings.
  const std::string& log() const { return log_; }

  // Runs it on arrays and numbers, and returns when it has finished.
  template <class... Arguments>
  void launch(Extent grid, Extent block, Arguments&&... arguments) const {
    launch_with({grid, block, 0}, {Argument(std::forward<Arguments>(arguments))...});
  }

  void launch_with(const Launch& launch, const std::vector<Argument>& arguments,
                   const Options& options = {}) const {
    const auto& [grid, block, shared_bytes] = launch;
    const tow_launch shape{
        sizeof shape, shared_bytes, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}};
    std::vector<tow_array> arrays;
    arrays.reserve(arguments.size());
    for (const Argument& each : arguments) arrays.push_back(each.get());
    detail::call(options, [&](const tow_options* raw) {
      return tow_kernel_launch(options.context, *this, &shape, static_cast<int32_t>(arrays.size()),
                               arrays.data(), raw);
    });
  }

 private:
  explicit Kernel(detail::Owned<tow_kernel> handle) : handle_(std::move(handle)) {}

  detail::Owned<tow_kernel> handle_;
  std::string log_;
};

}  // namespace v0
}  // namespace towline

#endif

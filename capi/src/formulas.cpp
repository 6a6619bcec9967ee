// Formulas and kernels.
#include <utility>

#include "capi/src/boundary.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/kernel.hpp"

using namespace towline;
using namespace towline::capi;
using formula::Argument;

namespace {

// A plain pointer, so that it still works in a destructor that runs after the thread's own.
thread_local std::string* compiler_log = nullptr;

std::string& fresh_compiler_log() {
  struct Owner {
    ~Owner() { delete std::exchange(compiler_log, nullptr); }
  };
  thread_local const Owner owner;
  if (compiler_log == nullptr) compiler_log = new std::string;
  compiler_log->clear();
  return *compiler_log;
}

Argument read_argument(const tow_array& given, const char* name) {
  tow_array plain = given;
  plain.flags &= ~uint64_t{TOW_ARRAY_WEAK | TOW_ARRAY_LOGICAL};
  Argument argument{read_array(&plain, name), (given.flags & TOW_ARRAY_WEAK) != 0,
                    (given.flags & TOW_ARRAY_LOGICAL) != 0};
  if (argument.weak && (argument.rank != 0 || argument.gpu != on_host)) {
    fail(TOW_ERROR_ARGUMENT, name, " is marked as weak, but is not a scalar in host memory");
  }
  if (argument.logical && argument.type != Type::int32) {
    fail(TOW_ERROR_TYPE, name, " is marked as logical, but is not int32");
  }
  argument.read_only = argument.read_only || argument.weak;
  return argument;
}

template <class T>
std::span<const T> read_list(const T* items, int32_t count, const char* name) {
  require_range(count, 0, formula::most_arguments, "count");
  return {count > 0 ? &required(items, name) : nullptr, static_cast<size_t>(count)};
}

std::vector<Argument> read_names(const tow_named_array* names, int32_t count) {
  std::vector<Argument> arguments;
  for (const tow_named_array& named : read_list(names, count, "names")) {
    arguments.push_back(read_argument(named.array, &required(named.name, "a name")));
  }
  return arguments;
}

// Reads no further than it takes to know that the text is too long.
std::string_view read_formula(const char* formula) {
  return {formula, strnlen(&required(formula, "formula"), formula::longest_text + 1)};
}

Launch read_launch(const tow_launch* given) {
  // These have been the same for every GPU that CUDA 13 serves.
  constexpr std::array<int64_t, 3> largest_grid{INT32_MAX, 65535, 65535};
  constexpr std::array<int64_t, 3> largest_block{1024, 1024, 64};
  const tow_launch known = read_sized(&required(given, "launch"), "launch");
  Launch launch{std::to_array(known.grid), std::to_array(known.block), known.shared_bytes};
  for (size_t axis = 0; axis < 3; ++axis) {
    const char* const letter = std::array{"x", "y", "z"}[axis];
    require_range(launch.grid[axis], 0, largest_grid[axis], text("the grid's ", letter).c_str());
    require_range(launch.block[axis], 1, largest_block[axis], text("the block's ", letter).c_str());
  }
  require_range(launch.block[0] * launch.block[1] * launch.block[2], 1, largest_block[0],
                "the number of threads in a block");
  require_range(launch.shared_bytes, 0, INT32_MAX, "shared_bytes");
  return launch;
}

}  // namespace

tow_status tow_evaluate(tow_context context, const char* formula, int32_t count,
                        const tow_named_array* names, const tow_array* result,
                        const tow_options* options) {
  return guarded_call("evaluate", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::vector<Argument> arguments = read_names(names, count);
    const Argument output = result != nullptr ? read_argument(*result, "the result") : Argument{};
    ops::evaluate(call, read_formula(formula), arguments, result != nullptr ? &output : nullptr);
  });
}

tow_status tow_evaluate_describe(const char* formula, int32_t count, const tow_named_array* names,
                                 tow_array* result, int32_t* written, const tow_options* options) {
  return guarded_call("evaluate", Reported::no, options, [&](Call& call) {
    tow_array& described = required(result, "result");
    const ops::Description description =
        ops::describe_formula(call, read_formula(formula), read_names(names, count));
    described =
        description.result ? write_array(*description.result, TOW_MEMORY_AUTO) : tow_array{};
    if (description.result && description.result->logical) described.flags = TOW_ARRAY_LOGICAL;
    if (written == nullptr) return;
    std::fill_n(written, count, 0);
    for (const int index : description.written) written[index] = 1;
  });
}

tow_status tow_kernel_compile(tow_context context, const char* source, const char* name,
                              const char* flags, tow_kernel* kernel, const tow_options* options) {
  if (kernel != nullptr) *kernel = nullptr;
  return guarded_call("kernel_compile", Reported::no, options, [&](Call& call) {
    std::string& log = fresh_compiler_log();
    tow_kernel& result = required(kernel, "kernel");
    call.context = find_context(number_of(context));
    result = handle_of<tow_kernel>(ops::compile_kernel(call, &required(source, "source"),
                                                       &required(name, "name"),
                                                       flags != nullptr ? flags : "", log));
  });
}

tow_status tow_kernel_load(tow_context context, const void* image, int64_t bytes, const char* name,
                           const char* parameters, tow_kernel* kernel, const tow_options* options) {
  if (kernel != nullptr) *kernel = nullptr;
  return guarded_call("kernel_load", Reported::no, options, [&](Call& call) {
    tow_kernel& result = required(kernel, "kernel");
    call.context = find_context(number_of(context));
    require_range(bytes, 0, INT32_MAX, "bytes");
    const std::string_view contents(&required(static_cast<const char*>(image), "image"), bytes);
    result = handle_of<tow_kernel>(ops::load_kernel(contents, &required(name, "name"), parameters));
  });
}

const char* tow_last_compiler_log(void) {
  return compiler_log != nullptr ? compiler_log->c_str() : "";
}

tow_status tow_kernel_launch(tow_context context, tow_kernel kernel, const tow_launch* launch,
                             int32_t count, const tow_array* arguments,
                             const tow_options* options) {
  return guarded_call("kernel_launch", Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    const std::span<const tow_array> given = read_list(arguments, count, "arguments");
    std::vector<std::string> names(given.size());
    std::vector<Argument> known(given.size());
    for (size_t index = 0; index < given.size(); ++index) {
      names[index] = text("argument ", index + call.index_base);
      known[index] = read_argument(given[index], names[index].c_str());
    }
    ops::launch_kernel(call, number_of(kernel), read_launch(launch), known);
  });
}

tow_status tow_kernel_release(tow_kernel kernel) {
  return guarded("kernel_release", [&] {
    if (kernel != nullptr) ops::release_kernel(number_of(kernel));
  });
}

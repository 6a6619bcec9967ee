#include "request.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string_view>

#include "numbers.hpp"

namespace towline::mpi {
namespace {

// tow_copy checks arrays and options, and reaches any memory. Its messages get the caller's names.
void copy(tow_context context, const tow_array& from, const tow_array& to, const char* name,
          tow_options options) {
  options.progress = nullptr;
  options.report = nullptr;
  const tow_status status = tow_copy(context, &from, &to, &options);
  if (status >= 0) return;
  std::string message = latest_complaint();
  for (const std::string_view word : {"source", "destination"}) {
    if (message.starts_with(word)) message.replace(0, word.size(), name);
  }
  fail(status, message);
}

void require_size(uint32_t size, const char* name) {
  if (size < sizeof size || size > 65536 || size % 4 != 0) {
    fail(TOW_ERROR_ARGUMENT, name, " has a size of ", size, "; start it from its _INIT macro");
  }
}

tow_options read_options(const tow_options* given) {
  tow_options options = TOW_OPTIONS_INIT;
  if (given == nullptr) return options;
  require_size(given->size, "options");
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->size);
  if (bytes.find_first_not_of('\0', sizeof options) != std::string_view::npos) {
    fail(TOW_ERROR_ARGUMENT, "options sets fields that this version of Towline does not know");
  }
  std::memcpy(&options, given, std::min(bytes.size(), sizeof options));
  options.size = sizeof options;
  if (options.check == TOW_CHECK_SAMPLED) options.check = TOW_CHECK_FULL;
  if (options.report != nullptr) require_size(options.report->size, "options.report");
  return options;
}

void require_supported(const tow_options& options) {
  if (options.check != TOW_CHECK_FULL && options.check != TOW_CHECK_NONE) {
    fail(TOW_ERROR_ARGUMENT, "check must be full, sampled or none");
  }
  if (options.precision == TOW_PRECISION_MIXED) {
    fail(TOW_ERROR_UNSUPPORTED, "a distributed matrix is factored in full precision only");
  }
  if (options.assume_a != TOW_ASSUME_GENERAL) {
    fail(TOW_ERROR_UNSUPPORTED, "a distributed matrix is factored as a general one only");
  }
  if (options.tolerance != 0 || options.method != TOW_METHOD_AUTO) {
    fail(TOW_ERROR_UNSUPPORTED, "a distributed matrix is always factored whole, so leave out the ",
         options.tolerance != 0 ? "tolerance" : "method", "; to compress it, solve on one rank");
  }
  if (options.status != nullptr) fail(TOW_ERROR_UNSUPPORTED, "options.status is for stacks");
}

Wish wish_of(tow_context context, const char* device) {
  tow_context_info info = TOW_CONTEXT_INFO_INIT;
  if (const tow_status status = tow_context_describe(context, &info); status < 0) {
    fail(status, latest_complaint());
  }
  const std::string_view name = device != nullptr ? device : info.device;
  return name == "auto" ? Wish::automatic : name == "cpu" ? Wish::cpu : Wish::cuda;
}

int64_t order_of(tow_operator a, tow_dtype wanted) {
  tow_array outline{};
  if (const tow_status status = tow_operator_describe(a, &outline); status < 0) {
    fail(status, latest_complaint());
  }
  if (outline.shape[0] != outline.shape[1]) {
    fail(TOW_ERROR_SHAPE, "a is ", outline.shape[0], " x ", outline.shape[1],
         ", but it must be square");
  }
  const auto is_real = [](tow_dtype type) { return type == TOW_FLOAT32 || type == TOW_FLOAT64; };
  if (is_real(wanted) && !is_real(outline.dtype)) {
    fail(TOW_ERROR_TYPE, "a is complex, so b must be too");
  }
  return outline.shape[0];
}

void require_sides(int64_t n, const tow_array& b, const tow_array& x) {
  if (b.dtype < TOW_FLOAT32 || b.dtype > TOW_COMPLEX128) {
    fail(TOW_ERROR_TYPE, "b must be real or complex floating point");
  }
  if (x.dtype != b.dtype) fail(TOW_ERROR_TYPE, "x must have the element type of b");
  if (b.rank != 1 && b.rank != 2) {
    fail(TOW_ERROR_SHAPE, "b has rank ", b.rank, ", but it must be a vector or a matrix");
  }
  if (b.shape[0] != n) {
    fail(TOW_ERROR_SHAPE, "b has ", b.shape[0], " rows, but a is ", n, " x ", n);
  }
  if (b.rank == 2 && b.shape[1] < 0) fail(TOW_ERROR_SHAPE, "b has an axis of length ", b.shape[1]);
  if (x.rank != b.rank || !std::equal(b.shape, b.shape + b.rank, x.shape)) {
    fail(TOW_ERROR_SHAPE, "x must have the shape of b");
  }
}

std::string word_for_number(int64_t number) { return text(number); }
std::string word_for_type(int64_t type) {
  return std::array{"float32", "float64", "complex64", "complex128"}.at(type - TOW_FLOAT32);
}
std::string word_for_check(int64_t check) { return check == TOW_CHECK_FULL ? "full" : "none"; }
std::string word_for_wish(int64_t wish) { return std::array{"auto", "cpu", "cuda"}.at(wish); }

void require_agreement(Team& team, const Request& request) {
  struct Term {
    const char* name;
    std::string (*word)(int64_t);
  };
  constexpr std::array terms{Term{"n", word_for_number}, Term{"the element type", word_for_type},
                             Term{"the number of b's columns", word_for_number},
                             Term{"check", word_for_check}, Term{"the device", word_for_wish}};
  const auto all = team.gather(
      std::array<int64_t, terms.size()>{request.order, request.b->dtype, request.sides,
                                        request.options.check, static_cast<int64_t>(request.wish)});
  for (size_t t = 0; t < terms.size(); ++t) {
    for (size_t rank = 1; rank < all.size(); ++rank) {
      if (all[rank][t] == all[0][t]) continue;
      fail<SharedFailure>(TOW_ERROR_ARGUMENT, "the ranks disagree: ", terms[t].name, " is ",
                          terms[t].word(all[0][t]), " on rank 0, but ", terms[t].word(all[rank][t]),
                          " on rank ", rank);
    }
  }
}

uint64_t digest(std::span<const std::byte> bytes) {
  uint64_t state = 1;
  for (size_t at = 0; at < bytes.size(); at += sizeof state) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    state = scramble(state + word + 1);
  }
  return state;
}

tow_array columns_like(const tow_array& model, const void* data) {
  tow_array view = model.rank == 1 ? tow_vector(data, model.dtype, model.shape[0])
                                   : tow_matrix(data, model.dtype, model.shape[0], model.shape[1],
                                                TOW_COLUMN_MAJOR);
  view.memory = TOW_MEMORY_HOST;
  return view;
}

}  // namespace

void Request::examine(Team& team) {
  options = read_options(given_options);
  require_supported(options);
  wish = wish_of(context, options.device);
  if (!a && fill == nullptr) fail(TOW_ERROR_ARGUMENT, "fill is null");
  if (b == nullptr || x == nullptr) fail(TOW_ERROR_ARGUMENT, b == nullptr ? "b" : "x", " is null");
  if (a) order = order_of(*a, b->dtype);
  if (order < 0) fail(TOW_ERROR_SHAPE, "n is ", order, ", but it cannot be negative");
  require_sides(order, *b, *x);
  sides = b->rank == 1 ? 1 : b->shape[1];
  if (std::max(order, sides) >= std::numeric_limits<int32_t>::max()) {
    fail(TOW_ERROR_UNSUPPORTED, "n and the number of b's columns must be below 2147483647");
  }
  // Now, rather than after hours of work, is the time to hear that x cannot be written.
  copy(context, *x, *x, "x", options);
  require_agreement(team, *this);
}

void Request::read_b(Team& team, std::span<std::byte> columns) const {
  copy(context, *b, columns_like(*b, columns.data()), "b", options);
  const std::vector<uint64_t> all = team.gather(digest(columns));
  const auto other = std::ranges::find_if(all, [&](uint64_t each) { return each != all[0]; });
  if (other != all.end()) {
    fail<SharedFailure>(TOW_ERROR_ARGUMENT, "the ranks disagree: b on rank ", other - all.begin(),
                        " is not that on rank 0; give every rank all of b, as by a broadcast");
  }
}

void Request::write_x(const void* columns) const {
  copy(context, columns_like(*x, columns), *x, "x", options);
}

void Request::copy_from_a(std::span<const int64_t> rows, std::span<const int64_t> columns,
                          void* entries) const {
  const tow_array down = tow_vector(rows.data(), TOW_INT64, std::ssize(rows));
  const tow_array across = tow_vector(columns.data(), TOW_INT64, std::ssize(columns));
  const tow_array tile =
      tow_matrix(entries, b->dtype, std::ssize(rows), std::ssize(columns), TOW_COLUMN_MAJOR);
  tow_options own = TOW_OPTIONS_INIT;
  own.device = options.device;
  own.index_base = options.index_base;
  const tow_status status =
      tow_operator_copy(context, a.value_or(nullptr), &down, &across, &tile, &own);
  if (status < 0) fail(status, latest_complaint());
}

}  // namespace towline::mpi

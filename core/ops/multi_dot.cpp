#include <ranges>

#include "capi/src/boundary.hpp"
#include "core/base/overlap.hpp"
#include "core/frame/arguments.hpp"
#include "core/frame/choice.hpp"
#include "core/linalg/tiled_product.hpp"

using namespace towline;

namespace {

// The product of the matrices from `begin` up to `middle`, and of those from there up to `end`.
struct Step {
  size_t begin;
  size_t middle;
  size_t end;
};

struct Order {
  std::vector<Step> steps;  // each before those that make its operands
  double multiplications;
};

// By dynamic programming over the runs of matrices.
Order cheapest_order(std::span<const Placed> chain) {
  const size_t count = chain.size();
  const auto length = [&](size_t k) {
    return static_cast<double>(k < count ? chain[k].view.rows : chain.back().view.columns);
  };
  std::vector<std::pair<double, size_t>> table((count + 1) * (count + 1));
  const auto best = [&](size_t begin, size_t end) -> auto& { return table[begin * count + end]; };
  for (size_t run = 2; run <= count; ++run) {
    for (size_t begin = 0, end = run; end <= count; ++begin, ++end) {
      best(begin, end).first = HUGE_VAL;
      for (size_t middle = begin + 1; middle < end; ++middle) {
        const double cost = best(begin, middle).first + best(middle, end).first +
                            length(begin) * length(middle) * length(end);
        best(begin, end) = std::min(best(begin, end), {cost, middle});
      }
    }
  }
  Order order{{}, best(0, count).first};
  std::vector<std::pair<size_t, size_t>> runs{{0, count}};
  while (!runs.empty()) {
    const auto [begin, end] = runs.back();
    runs.pop_back();
    if (end - begin == 1) continue;
    const size_t middle = best(begin, end).second;
    order.steps.push_back({begin, middle, end});
    runs.insert(runs.end(), {{begin, middle}, {middle, end}});
  }
  return order;
}

// Partial products stay on the device. With `in_place`, the last goes straight to its home.
void multiply(Job& job, std::span<const Placed> chain, const Order& order, const Placed& product,
              bool in_place) {
  // Each run's product so far, at the place of its first matrix.
  std::vector<Source> parts(chain.begin(), chain.end());
  double done = 0;
  for (const Step& step : std::views::reverse(order.steps)) {
    const Matrix a = parts[step.begin].view;
    const Matrix b = parts[step.middle].view;
    Source c = product;
    if (!in_place || &step != &order.steps.front()) {
      const StoredMatrix made = job.matrix(a.type, a.rows, b.columns);
      c = {{made.view, job.gpu()}, made.block};
    }
    const double share = static_cast<double>(a.rows * a.columns) * static_cast<double>(b.columns) /
                         std::max(order.multiplications, 1.0);
    const Progress::Stage stage(job.progress(), done, done + share);
    done += share;
    if (!c.view.empty()) {
      multiply_in_tiles(job, parts[step.begin], parts[step.middle], c,
                        {.alpha = a.columns > 0 ? 1.0 : 0.0});
    }
    job.collect();
    parts[step.begin] = c;
    parts[step.middle].block = {};
  }
  job.hold(parts.front().block);
  if (!in_place) transfer(job, parts.front(), product);
}

void multi_dot(Call& call, std::span<const Array> arrays, const Array& product) {
  if (call.status) fail(TOW_ERROR_ARGUMENT, "a product has no status for each matrix");
  require_floating(arrays.front());
  std::vector<Placed> chain;
  std::vector<const Array*> all{&product};
  auto elements = static_cast<double>(product.count());
  for (const Array& each : arrays) {
    require_alike(each, arrays.front());
    const bool is_at_end = &each == &arrays.front() || &each == &arrays.back();
    if (each.rank != 2 && !(is_at_end && each.rank == 1)) {
      fail(TOW_ERROR_SHAPE, each.name, " is ", each.describe_shape(), ", but it must be a matrix",
           is_at_end ? " or a vector" : "");
    }
    const bool is_row = chain.empty() && each.rank == 1;
    if (!chain.empty() && chain.back().view.columns != each.shape[0]) {
      fail(TOW_ERROR_SHAPE, all.back()->name, " is ", all.back()->describe_shape(), ", and ",
           each.name, " is ", each.describe_shape(), ": rows of ", chain.back().view.columns,
           " do not match columns of ", each.shape[0]);
    }
    chain.push_back(is_row ? place_of(each).transposed() : place_of(each));
    all.push_back(&each);
    elements += static_cast<double>(each.count());
    if (may_overlap(product, each)) call.exposed_inputs.push_back(each.extent());
  }
  Array wanted;
  if (arrays.front().rank == 2) wanted = with_axes(wanted, {chain.front().view.rows});
  if (arrays.back().rank == 2) wanted = with_axes(wanted, {chain.back().view.columns});
  require_alike(product, arrays.front());
  require_shape(product, wanted);
  require_writable(product);

  Placed home = arrays.front().rank == 1 ? place_of(product).transposed() : place_of(product);
  if (!home.view.runs_down_columns()) {
    home = home.transposed();
    std::ranges::reverse(chain);
    for (Placed& each : chain) each = each.transposed();
  }
  const Order order = cheapest_order(chain);
  const double work = order.multiplications * (is_complex(product.type) ? 4 : 1);
  run_on_best_device(call, all, Crossovers().product(work, elements), [&](Job& job) {
    job.outcome().method = "matmul";
    multiply(job, chain, order, home, call.exposed_inputs.empty());
  });
}

}  // namespace

tow_status tow_multi_dot(tow_context context, int32_t count, const tow_array* arrays,
                         const tow_array* product, const tow_options* options) {
  return guarded_call("multi_dot", context, options, [&](Call& call) {
    require_range(count, 2, 1024, "the number of arrays");
    required(arrays, "arrays");
    std::vector<std::string> names(count);
    std::vector<Array> given(count);
    for (int32_t k = 0; k < count; ++k) {
      names[k] = text("array ", k + call.index_base);
      given[k] = read_array(&arrays[k], names[k].c_str());
    }
    multi_dot(call, given, read_array(product, "product"));
  });
}

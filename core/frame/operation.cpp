#include "core/frame/operation.hpp"

#include "core/base/overlap.hpp"
#include "core/frame/choice.hpp"

namespace towline {

void Operation::reads(const Array& input, int core) {
  const int own = input.rank - core;
  for (; shape_.rank < own; ++shape_.rank) {
    std::shift_right(shape_.shape.begin(), shape_.shape.end(), 1);
    shape_.shape[0] = 1;
  }
  for (int axis = 0; axis < own; ++axis) {
    int64_t& length = shape_.shape[shape_.rank - own + axis];
    if (length == 1) length = input.shape[axis];
    if (input.shape[axis] == 1 || input.shape[axis] == length) continue;
    const Array& first = *operands_.front().given;
    fail(TOW_ERROR_SHAPE, input.name, " is ", input.describe_shape(), ", but ", first.name, " is ",
         first.describe_shape(), ": stacks of ", input.shape[axis], " and ", length,
         " do not broadcast");
  }
  operands_.push_back({&input, core, false});
}

void Operation::writes(const Array& output, Type type, std::initializer_list<int64_t> core) {
  require_type(output, output.type == type, name_of(type));
  require_shape(output, with_axes(shape_, core));
  require_writable(output);
  const auto require_apart = [&](const Array& other) {
    if (!may_overlap(output, other)) return;
    fail(TOW_ERROR_ARGUMENT, output.name, " overlaps ", other.name, ", and both are written");
  };
  if (call_.status) require_apart(*call_.status);
  for (const Operand& other : operands_) {
    if (other.written) {
      require_apart(*other.given);
    } else if (may_overlap(output, *other.given)) {
      call_.exposed_inputs.push_back(other.given->extent());
    }
  }
  operands_.push_back({&output, static_cast<int>(core.size()), true});
}

void Operation::refuses_assumptions() const {
  if (call_.assume_a == TOW_ASSUME_GENERAL) return;
  fail(TOW_ERROR_UNSUPPORTED, "it reads all of a, so options.assume_a must be TOW_ASSUME_GENERAL");
}

bool Operation::may_overwrite_a() {
  const Array& a = *operands_.front().given;
  const auto touches = [&](const Operand& other) { return may_overlap(a, *other.given); };
  if (!call_.overwrite_a || a.read_only || overlaps_itself(a)) return false;
  if (std::any_of(operands_.begin() + 1, operands_.end(), touches)) return false;
  call_.exposed_inputs.push_back(a.extent());
  return true;
}

std::vector<const Array*> Operation::checked_arrays() const {
  std::vector<const Array*> arrays(operands_.size() + 1);
  std::ranges::transform(operands_, arrays.begin(), &Operand::given);
  if (!call_.status) return arrays;
  const Array& status = *(arrays.back() = &*call_.status);
  require_type(status, status.type == Type::int32, "int32");
  require_shape(status, shape_, ", with a place for each system");
  require_writable(status);
  return arrays;
}

void Operation::run(bool gains_from_gpu, const Routes& routes) {
  const std::vector<const Array*> arrays = checked_arrays();
  const bool resident = resident_gpu(arrays) != on_host;
  // A GPU takes small matrices one at a time, and far more slowly than the host's cores do.
  const auto takes_small = [&] {
    return routes.small && call_.device().kind != DeviceRequest::Kind::cpu &&
           routes.small->suits(DeviceState::on(resident_gpu(arrays)).device());
  };
  const bool fetch = resident && !gains_from_gpu && shape_.count() > 1 && !routes.batch &&
                     !routes.sharing && !takes_small();
  if (fetch && call_.device().kind == DeviceRequest::Kind::automatic) {
    call_.outcome.reason = "the matrices are too small to gain from a GPU";
    return run_on(DeviceState::on(on_host), call_, arrays,
                  [&](Job& job) { walk(job, {}, routes, true); });
  }
  const auto work = [&](Job& job) {
    std::vector<DeviceState*> devices;
    if (!is_lone() && !resident && !job.on_cpu() && call_.device().gpus.size() > 1) {
      for (const int gpu : call_.device().gpus) devices.push_back(&DeviceState::on(gpu));
      call_.outcome.explain("the systems were shared among " + call_.device().spelling());
    }
    walk(job, devices, routes, fetch && job.on_cpu());
  };
  run_on_best_device(call_, arrays, gains_from_gpu, work, method_);
}

void Operation::run_on_copies(Sizes size, const char* method, int64_t most_order, Work each,
                              Work together, const std::optional<Batch>& small) {
  const int64_t n = size.rows;
  if (n != size.columns || n == 0 || n > most_order || shape_.count() < 2) {
    return run(size.reach(Crossovers::factors), {each, {}, small});
  }
  const auto workspace = [&](const Device&) { return operands_[0].given->last(2).bytes(); };
  // The host reads every pivot, and does that for one piece while the device has another.
  constexpr int64_t most_pivots = 1 << 16;
  run(Crossovers().stack_of_factors(n, shape_.count()),
      {each, Batch{method, together, workspace, most_pivots / n}, small});
}

void Operation::run_there(std::span<DeviceState* const> devices, const Routes& routes) {
  run_on(*devices.front(), call_, checked_arrays(),
         [&](Job& job) { walk(job, devices, routes, false); });
}

// In a stack, one member's result must not land on a member that is still to be read.
bool Operation::is_endangered(const Operand& input) const {
  if (call_.exposed_inputs.empty() || (is_lone() && !input.apart)) return false;
  return std::ranges::any_of(operands_, [&](const Operand& each) {
    const bool in_step = each.core == input.core && same_view(*each.given, *input.given);
    return each.written && (input.apart || !in_step) && may_overlap(*each.given, *input.given);
  });
}

// With `fetch`, the job is the CPU's, and takes whole copies of the arrays that are on a GPU.
void Operation::walk(Job& job, std::span<DeviceState* const> devices, const Routes& routes,
                     bool fetch) {
  call_.outcome.method = method_;
  for (Operand& each : operands_) {
    const Array& given = each.used = *each.given;
    const bool fetched = fetch && given.gpu != on_host;
    if (!fetched && (each.written || !is_endangered(each))) continue;
    const auto make = !each.written || each.partly ? working_copy : room_like;
    each.used = make(job, *each.given, fetched ? on_host : given.gpu);
    job.finish();
  }
  Walk walk{shape_, operands_, routes, {shape_, call_.status}};
  if (is_lone()) return Piece(walk, nullptr).in_enough_precision(job, routes.each);
  const std::array own{&job.state()};
  if (shape_.count() > 0)
    walk.run(job, devices.empty() ? std::span<DeviceState* const>(own) : devices);
  for (const Operand& each : operands_) {
    if (each.written) transfer(job, each.used, *each.given);
  }
  walk.verdicts.conclude(job);
}

}  // namespace towline

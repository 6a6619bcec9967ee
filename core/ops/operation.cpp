#include "core/ops/operation.hpp"

#include <cmath>

#include "core/base/scalar.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/findings.hpp"
#include "core/ops/stand_in.hpp"
#include "core/ops/system.hpp"
#include "core/runtime/choice.hpp"
#include "core/runtime/pieces.hpp"

namespace towline::ops {
namespace {

bool is_same_view(const Operand& one, const Operand& other) {
  const Array& a = one.used;
  const Array& b = other.used;
  return a.data == b.data && one.core == other.core && a.type == b.type && a.same_shape(b) &&
         a.strides == b.strides;
}

// In a stack, one matrix's result must not land on a matrix that is still to be read.
bool is_endangered(const Operand& input, const std::vector<Operand>& operands) {
  return std::ranges::any_of(operands, [&](const Operand& each) {
    return each.written && each.used.extent().overlaps(input.used.extent()) &&
           !is_same_view(each, input);
  });
}

bool writes_over_inputs(const std::vector<Operand>& operands) {
  return std::ranges::any_of(operands, [&](const Operand& output) {
    return output.written && std::ranges::any_of(operands, [&](const Operand& input) {
             return !input.written && input.used.extent().overlaps(output.used.extent());
           });
  });
}

// Arrays with gaps may be interleaved, so only a certain overlap is refused.
void require_apart(const Array& one, const Array& other) {
  const auto is_dense = [](const Array& a) {
    return a.extent().bytes() == a.count() * size_of(a.type);
  };
  if (one.count() == 0 || other.count() == 0 || !one.extent().overlaps(other.extent())) return;
  if (one.data == other.data || (is_dense(one) && is_dense(other))) {
    fail(TOW_ERROR_ARGUMENT, one.name, " overlaps ", other.name, ", and both are written");
  }
}

}  // namespace

Sizes Sizes::of(const Array& a) {
  if (!is_floating(a.type)) {
    fail(TOW_ERROR_TYPE, a.name, " is ", name_of(a.type),
         ", but it must be real or complex floating point");
  }
  if (a.rank < 2) {
    fail(TOW_ERROR_SHAPE, a.name, " is ", a.describe_shape(), ", but it must be a matrix");
  }
  return {a.shape[a.rank - 2], a.shape[a.rank - 1]};
}

Sizes Sizes::of_square(const Array& a) {
  const Sizes sizes = of(a);
  if (sizes.rows != sizes.columns) {
    fail(TOW_ERROR_SHAPE, a.name, " is ", a.describe_shape(), ", but it must be a square matrix");
  }
  return sizes;
}

bool Sizes::reach(int64_t order) const {
  constexpr int64_t narrowest = 32;  // below it, the bus costs more than the CPU's arithmetic
  return least() >= narrowest &&
         std::pow(least(), 2) * static_cast<double>(most()) >= std::pow(order, 3);
}

Array Item::operator[](const Array& whole) const {
  const auto operand = std::ranges::find(operands_, &whole, &Operand::given);
  if (operand == operands_.end()) fail(TOW_ERROR_INTERNAL, whole.name, " is not an operand");
  const Array& all = operand->used;
  const int own = all.rank - operand->core;
  Array one = all;
  one.rank = operand->core;
  std::copy_n(all.shape.begin() + own, one.rank, one.shape.begin());
  std::copy_n(all.strides.begin() + own, one.rank, one.strides.begin());
  int64_t rest = index_;
  for (int back = 1; back <= own; rest /= shape_.lengths[shape_.rank - back++]) {
    if (all.shape[own - back] == 1) continue;
    one.data += rest % shape_.lengths[shape_.rank - back] * all.strides[own - back];
  }
  return one;
}

Optional Item::operator[](const Optional& whole) const {
  return whole ? Optional((*this)[*whole]) : std::nullopt;
}

void Operation::reads(const Array& input, int core) {
  const Array before = shape_.with({});
  if (operands_.empty()) {
    shape_ = BatchShape::broadcast({{input, core}});
  } else {
    BatchShape::broadcast({{*operands_[0].given, operands_[0].core}, {input, core}});  // to explain
    shape_ = BatchShape::broadcast({{before, 0}, {input, core}});
  }
  operands_.push_back({&input, input, core, false});
}

void Operation::reads_alike(const Array& input, int core) {
  const Array& first = *operands_.front().given;
  if (input.type != first.type) {
    fail(TOW_ERROR_TYPE, input.name, " is ", name_of(input.type), ", but ", first.name, " is ",
         name_of(first.type));
  }
  reads(input, core);
}

void Operation::writes(const Array& output, Type type, std::initializer_list<int64_t> core) {
  if (output.type != type) {
    fail(TOW_ERROR_TYPE, output.name, " is ", name_of(output.type), ", but it must be ",
         name_of(type));
  }
  if (const Array wanted = shape_.with(core); !output.same_shape(wanted)) {
    fail(TOW_ERROR_SHAPE, output.name, " is ", output.describe_shape(), ", but it must be ",
         wanted.describe_shape());
  }
  check_output(output);
  if (call_.status) require_apart(output, *call_.status);
  for (const Operand& other : operands_) {
    if (other.written) require_apart(output, other.used);
  }
  operands_.push_back({&output, output, static_cast<int>(core.size()), true});
}

void Operation::writes(const Optional& output, Type type, std::initializer_list<int64_t> core) {
  if (output) writes(*output, type, core);
}

void Operation::refuses_assumptions() const {
  if (call_.assume_a == TOW_ASSUME_GENERAL) return;
  fail(TOW_ERROR_UNSUPPORTED, "it reads all of a, so options.assume_a must be TOW_ASSUME_GENERAL");
}

void Operation::run(bool large, FunctionRef<void(Job&, const Item&)> work) {
  std::vector<const Array*> arrays{call_.status ? &*call_.status : nullptr};
  for (const Operand& operand : operands_) arrays.push_back(operand.given);
  const Residents residents(arrays);
  residents.wait_for_others(call_);
  // A GPU takes small matrices one at a time, and far more slowly than the host's cores do.
  const bool on_the_host = !large && shape_.count() > 1 && residents.first.gpu != on_host &&
                           call_.device().kind != DeviceRequest::Kind::cuda;
  if (!on_the_host) {
    return run_on_best_device(call_, {&residents.first}, large, [&](Job& job) {
      call_.outcome.method = method_;
      try {
        if (shape_.rank > 0 || call_.status) return run_stack(job, work, false);
        work(job, Item(operands_, shape_, 0));
      } catch (...) {
        // `store` cannot tell whether it writes over an input.
        if (!call_.overwrite_a && !writes_over_inputs(operands_)) call_.input_spent = false;
        throw;
      }
    });
  }
  call_.outcome.reason = call_.device().kind == DeviceRequest::Kind::cpu
                             ? "cpu was asked for"
                             : "the matrices are too small to gain from a GPU";
  run_on(Station::cpu(), call_, {&residents.first}, [&](Job& job) { run_stack(job, work, true); });
}

void Operation::run_stack(Job& job, FunctionRef<void(Job&, const Item&)> work, bool on_the_host) {
  call_.outcome.method = method_;
  Findings findings(call_, shape_);
  StandIns stand_ins(job);
  std::vector<Operand> operands = operands_;
  int64_t bytes = 0;
  for (Operand& operand : operands) {
    const Array& array = *operand.given;
    if (array.count() == 0) continue;
    bytes = std::max(bytes, Stacked{array, operand.core}.first().bytes());
    const bool fetched = on_the_host && array.gpu != on_host;
    if (operand.written) {
      // An operation may leave a part of its output as it is.
      if (fetched) operand.used = stand_ins.make(array, call_.keep_other_triangle, true);
    } else if (fetched || is_endangered(operand, operands_)) {
      operand.used = stand_ins.make_compact(array);
    }
  }
  call_.input_spent = call_.overwrite_a || writes_over_inputs(operands_);
  job.finish();

  const bool may_spread =
      std::ranges::all_of(operands, [](const Operand& each) { return each.used.gpu == on_host; });
  const std::vector<Station*> stations = stations_for_pieces(job, may_spread);
  const int64_t count = shape_.count();
  const int lanes = lanes_for_large(job, std::ssize(stations), 3 * bytes);  // as an SVD needs
  const int64_t each = std::max<int64_t>(std::min((64 << 10) / (bytes + 1), count / lanes), 1);
  run_pieces(call_, lanes, divide_up(count, each), [&](Call& part, int64_t piece) {
    Job own(part, *stations[piece % stations.size()]);
    for (int64_t index = piece * each; index < std::min((piece + 1) * each, count); ++index) {
      const Item item(operands, shape_, index);
      part.outcome = {};
      part.outcome.method = method_;
      const Error finding = Findings::attempt(part, [&] { work(own, item); });
      for (const Operand& operand : operands) {
        if (finding.status() < 0 && operand.written) spoil_factor(own, item[*operand.given]);
      }
      own.collect();
      findings.add(index, finding);
      if (index == 0) call_.outcome.method = part.outcome.method;
    }
  });
  stand_ins.deliver();
  job.finish();
  findings.conclude(job);
}

Matrix load(Job& job, Placed input) {
  const Matrix& a = input.view;
  const Matrix copy = StoredMatrix::allocate(job, a.type, a.rows, a.columns).view;
  transfer(job, input, {copy, job.gpu()});
  return copy;
}

Matrix load(Job& job, const Array& input) { return load(job, place_of(input)); }

void store(Job& job, Matrix result, const Array& output) {
  job.call().input_spent = true;
  transfer(job, {result, job.gpu()}, place_of(output));
}

void store(Job& job, std::span<const std::complex<double>> values, const Array& output) {
  if (values.empty()) return;
  job.call().input_spent = true;
  const auto write = [&]<class T>(T) {
    std::vector<T> converted(values.size());
    std::ranges::transform(values, converted.begin(), [](std::complex<double> value) {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(value.real());
      } else {
        return number_as<T>(value);
      }
    });
    copy_apart(job,
               Array::contiguous(converted.data(), output.type, output.rank, output.shape.data(),
                                 TOW_ROW_MAJOR),
               output);
  };
  if (is_floating(output.type)) return dispatch(output.type, write);
  output.type == Type::int32 ? write(int32_t{}) : write(int64_t{});
}

std::vector<ColumnSize> measure(Job& job, Matrix a) {
  if (a.empty()) return std::vector(a.columns, ColumnSize{0, 0, -1});
  auto* const sizes = job.allocate<ColumnSize>(a.columns);
  job.queue().measure_columns(a, sizes);
  return fetch(job, sizes, a.columns);
}

}  // namespace towline::ops

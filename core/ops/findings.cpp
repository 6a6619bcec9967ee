#include "core/ops/findings.hpp"

#include <algorithm>

#include "core/ops/copy.hpp"
#include "core/ops/system.hpp"

namespace towline::ops {

Findings::Findings(Call& call, const BatchShape& shape) : call_(call), shape_(shape) {
  if (!call.status) return;
  const Array& status = *call.status;
  if (status.type != Type::int32) {
    fail(TOW_ERROR_TYPE, "status is ", name_of(status.type), ", but it must be int32");
  }
  if (!status.same_shape(shape.with({}))) {
    fail(TOW_ERROR_SHAPE, "status is ", status.describe_shape(), ", but it must be ",
         shape.with({}).describe_shape(), ", with a place for each system");
  }
  check_output(status);
  codes_.resize(shape.count());
}

void Findings::clear() {
  std::ranges::fill(codes_, TOW_OK);
  error_ = warning_ = {};
}

template <class Describe>
void Findings::record(int64_t index, tow_status code, const Describe& describe) {
  if (code == TOW_OK) return;
  if (call_.status) {
    codes_[index] = code;
    return;
  }
  const std::lock_guard lock(mutex_);
  First& first = code < 0 ? error_ : warning_;
  if (first.index >= 0 && first.index < index) return;
  first = {index, code};
  describe(first);
}

void Findings::add(int64_t index, const Error& finding) {
  record(index, finding.status(), [&](First& first) { first.message = finding.what(); });
}

void Findings::add(int64_t index, tow_status code, const Array& a) {
  record(index, code, [&](First& first) { first.a = a; });
}

void Findings::explain() {
  if (error_.index < 0 || !error_.message.empty()) return;
  Call alone{.context = call_.context,
             .assume_a = call_.assume_a,
             .triangle = call_.triangle,
             .check = call_.check,
             .index_base = call_.index_base};
  const Error again = attempt(alone, [&] {
    Job job(alone, Station::cpu());
    RightHandSides none(job, error_.a.type, error_.a.shape[0], nullptr, false);
    factor_and_solve(job, {place_of(error_.a), {}, false}, false, false, none);
  });
  if (again.status() == error_.code) error_.message = again.what();
}

Error Findings::attempt(Call& call, FunctionRef<void()> work) {
  call.outcome.warning = TOW_OK;
  try {
    work();
    return {call.outcome.warning, call.outcome.message};
  } catch (const Error& error) {
    constexpr std::array faults{TOW_ERROR_NOT_FINITE, TOW_ERROR_SINGULAR, TOW_ERROR_OVERFLOW,
                                TOW_ERROR_NOT_POSITIVE_DEFINITE, TOW_ERROR_NO_CONVERGENCE};
    if (std::ranges::count(faults, error.status()) == 0) throw;
    return error;
  }
}

void Findings::conclude(Job& job) {
  if (!codes_.empty()) {
    copy_apart(job,
               Array::contiguous(codes_.data(), Type::int32, shape_.rank, shape_.lengths.data(),
                                 TOW_ROW_MAJOR),
               *call_.status);
  }
  const First& first = error_.index >= 0 ? error_ : warning_;
  if (first.index < 0) return;
  const std::string message =
      text("system ", shape_.describe(first.index, call_.index_base), ": ",
           first.message.empty() ? describe_code(first.code) : first.message);
  if (first.code < 0) throw Error(first.code, message);
  call_.outcome.warn(first.code, message);
}

std::string describe_code(tow_status code) {
  switch (code) {
    case TOW_ERROR_NOT_FINITE:
      return "b holds a NaN or an infinity";
    case TOW_ERROR_SINGULAR:
      return "a is singular: a pivot is zero";
    case TOW_ERROR_NOT_POSITIVE_DEFINITE:
      return "a is not positive definite";
    case TOW_ERROR_OVERFLOW:
      return "the factors or x overflow; a is nearly singular, or too far from 1 in size";
    case TOW_WARNING_ILL_CONDITIONED:
      return "a is ill-conditioned: a pivot is tiny, so x may have no correct digits";
    default:
      return "pivot growth or underflow may have given x a large residual";
  }
}

void spoil(Job& job, const Array& x) {
  if (x.count() == 0) return;
  alignas(16) std::array<std::byte, 16> nan{};
  nan.fill(std::byte{0xFF});
  copy_apart(job, {.data = nan.data(), .type = x.type, .rank = x.rank, .shape = x.shape}, x);
}

void spoil_factor(Job& job, Array x) {
  if (job.call().keep_other_triangle && x.rank == 2 && x.shape[0] == x.shape[1]) {
    x.rank = 1;
    x.strides[0] += x.strides[1];
  }
  spoil(job, x);
}

}  // namespace towline::ops

// What the operations that take an operator share.
#pragma once

#include "core/frame/call.hpp"
#include "core/runtime/handles.hpp"
#include "core/transfer/operator.hpp"

namespace towline {

constexpr auto operators = lasting<HandleTable<const Operator>>;

// An operator for the length of one call, with its entries in the type that the call works in.
class OperatorArgument : Immovable {
 public:
  explicit OperatorArgument(tow_operator handle);
  // In the type of this vector or matrix.
  OperatorArgument(tow_operator handle, const Array& model);

  const Operator* operator->() const { return held_.get(); }
  const std::shared_ptr<const Operator>& held() const { return held_; }
  // An array of its shape and type that has no data, for the frame's checks.
  const Array& array() const { return array_; }
  Source source() const { return {array_.type, held_->rows, held_->columns, blocks_}; }
  // Whether a GPU works out so many entries sooner than the CPU, if so many more bytes must cross.
  bool fills_sooner_on_gpu(const Call& call, double entries, double bytes) const;

 private:
  std::shared_ptr<const Operator> held_;
  Array array_;
  Source::Compute blocks_;
};

}  // namespace towline

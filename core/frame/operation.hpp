// The frame of every operation on matrices. It checks the arguments, broadcasts them, copies an
// input that an output would spoil, picks the device, and walks over the stack.
#pragma once

#include "core/frame/arguments.hpp"
#include "core/frame/walk.hpp"

namespace towline {

// It refers to the arrays, which must outlive it.
class Operation {
 public:
  Operation(Call& call, const char* method) : call_(call), method_(method) { operands_.reserve(5); }

  // The last `core` axes are one member's, and those before them broadcast. Inputs come first.
  void reads(const Array& input, int core = 2);
  // A real number for each member, if it is given.
  void reads_real(const Optional& input) {
    if (input) require_real(*input);
    if (input) reads(*input, 0);
  }
  // Fails unless the output has this type and, after the stack's axes, this shape. Work reads
  // before it writes: an output may be the very matrix of an input, or for a lone one overlap it
  // anyhow.
  void writes(const Array& output, Type type, std::initializer_list<int64_t> core);
  void writes(const Optional& output, Type type, std::initializer_list<int64_t> core) {
    if (output) writes(*output, type, core);
  }
  // For an input that must be copied if any output overlaps it at all.
  void keeps_apart(const Array& input) { operand(input).apart = true; }
  // For a triangular output, whose other half stays as it is if the call says so.
  void keeps_other_triangle(const Array& output, Half written) {
    if (call_.other_triangle == UpperHalf::kept) operand(output).partly = written;
  }
  // For an operation that reads all of a, whatever the caller knows of it.
  void refuses_assumptions() const;
  // Whether the work may use the first input as its own memory. Comes after the outputs.
  bool may_overwrite_a();

  // Of the stack, as an int32 array without data.
  const Array& shape() const { return shape_; }
  // The first member's part of an operand. A vector is one column.
  Matrix member_of(const Array& array) const {
    return array.last(std::ranges::find(operands_, &array, &Operand::given)->core).matrix();
  }
  // A lone matrix's fault fails the call at once, and its outputs are then left alone.
  bool is_lone() const { return shape_.rank == 0 && !call_.status; }

  void run(bool gains_from_gpu, const Routes& routes);
  void run(bool gains_from_gpu, Work each) { run(gains_from_gpu, Routes{each}); }
  // For a factorization that takes square matrices up to this order `together`, in packed copies.
  void run_on_copies(Sizes size, const char* method, int64_t most_order, Work each, Work together,
                     const std::optional<Batch>& small);
  // For work whose data are already on these devices.
  void run_there(std::span<DeviceState* const> devices, const Routes& routes);

 private:
  Operand& operand(const Array& array) {
    return *std::ranges::find(operands_, &array, &Operand::given);
  }
  std::vector<const Array*> checked_arrays() const;
  bool is_endangered(const Operand& input) const;
  void walk(Job& job, std::span<DeviceState* const> devices, const Routes& routes, bool fetch);

  Call& call_;
  const char* method_;
  Array shape_{.type = Type::int32};
  std::vector<Operand> operands_;
};

}  // namespace towline

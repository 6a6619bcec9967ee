#include "core/backend/cpu/interpreter.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <utility>

#include "core/backend/cpu/interpreter_plan.hpp"
#include "core/formula/findings.hpp"
#include "core/formula/math.hpp"
#include "core/platform/workers.hpp"

namespace towline::cpu {
namespace {

using formula::Op;
using formula::Program;
using formula::Slot;
using formula::math::Int64;
using formula::math::Z;

// Holds a block of the widest type. The extra line spreads registers over the cache's sets.
constexpr size_t register_bytes = block_length * 16 + 64;

template <class Body>
void with_size(int64_t size, const Body& body) {
  if (size == 1) return body(std::integral_constant<int64_t, 1>());
  if (size == 4) return body(std::integral_constant<int64_t, 4>());
  if (size == 8) return body(std::integral_constant<int64_t, 8>());
  body(std::integral_constant<int64_t, 16>());
}

void copy_run(int64_t count, int64_t size, const std::byte* from, int64_t from_stride,
              std::byte* to, int64_t to_stride) {
  if (from_stride == size && to_stride == size) return void(std::memcpy(to, from, count * size));
  with_size(size, [=](auto bytes) {
    if (from_stride == 0 && to_stride == bytes) {
      std::conditional_t<bytes == 4, uint32_t,
                         std::conditional_t<bytes == 8, uint64_t, std::array<std::byte, bytes>>>
          value{};
      std::memcpy(&value, from, bytes);
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * bytes, &value, bytes);
      return;
    }
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
  });
}

// An instruction's values for the elements at hand.
struct Values {
  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(data);
  }
  template <class T>
  T at(int element) const {
    return as<T>()[copies > 0 ? 0 : element];
  }

  const std::byte* data = nullptr;
  int copies = 0;  // if not zero, they are all the same, and its register holds so many of them
};

// Those of the elements outside a block that run it.
struct Packing {
  void gather(int size, const std::byte* from, std::byte* to) const {
    with_size(size, [=, this, count = count](auto bytes) {
      for (int i = 0; i < count; ++i) std::memcpy(to + i * bytes, from + places[i] * bytes, bytes);
    });
  }
  void scatter(int size, const Values& from, std::byte* to) const {
    with_size(size, [=, this, count = count](auto bytes) {
      const int64_t stride = from.copies > 0 ? 0 : bytes;
      for (int i = 0; i < count; ++i) {
        std::memcpy(to + places[i] * bytes, from.data + i * stride, bytes);
      }
    });
  }
  template <class Condition>
  void choose(const Condition& condition) {
    int chosen = 0;
    for (int i = 0; i < outside; ++i) {
      places[chosen] = static_cast<int16_t>(i);
      chosen += condition(i) ? 1 : 0;
    }
    count = chosen;
  }
  bool takes_all() const { return count == outside; }

  int outside = 0;
  int count = 0;
  std::array<int16_t, block_length> places{};  // unless it takes all
};

// One thread's registers. It writes to itself and its values at each step, so those share no line
// of the cache with the plan, which all threads read.
class alignas(64) Interpreter {
 public:
  Interpreter(const Program& program, const Sweep& sweep, const Plan& plan);
  void run(int64_t begin, int64_t end);

 private:
  // Calls body(position, offset in the block, length) for each run of the block along axis 0.
  template <class Body>
  void each_run(const Track& track, const Body& body) const;
  int64_t position(const Track& track, const Axes& at) const;
  void advance(Axes& at, int64_t count) const;
  std::byte* home(int index) const { return registers_ + all_[index].home * register_bytes; }
  bool is_direct(size_t slot) const { return one_run_ && plan_.in_place[slot]; }

  void set_uniform(int index, const void* value);
  // Gives values that are all there, even if they are all the same.
  const std::byte* spread(int index, int count);

  void run_all(std::span<const int> block, const Packing* packing);
  void load(int index);
  void compute(int index, std::byte* out);
  void fetch(int index);
  void stray(int index);
  void pass(int index, const Packing& packing);
  void update(int index, const Packing* packing);
  void branch(int index);
  void loop(int index);
  void report(const Values& findings, const Track& track) const;
  void run_block();

  const Program& program_;
  const Sweep& sweep_;
  const Plan& plan_;
  const Instruction* all_;
  std::unique_ptr<std::byte[]> memory_;  // an aligned allocation would take much longer
  std::byte* registers_;
  static constexpr size_t margin = 64 / sizeof(Values);
  std::vector<Values> padded_values_;
  Values* values_;
  std::vector<Packing> packings_;
  int depth_ = 0;
  Axes at_{};
  int count_ = 1;
  bool one_run_ = false;
};

Interpreter::Interpreter(const Program& program, const Sweep& sweep, const Plan& plan)
    : program_(program),
      sweep_(sweep),
      plan_(plan),
      all_(plan.instructions.data()),
      memory_(std::make_unique_for_overwrite<std::byte[]>(plan.registers * register_bytes + 64)),
      registers_(memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % 64),
      padded_values_(plan.instructions.size() + 2 * margin),
      values_(&padded_values_[margin]),
      packings_(plan.deepest) {
  run_all(plan.constants, nullptr);
}

int64_t Interpreter::position(const Track& track, const Axes& at) const {
  int64_t result = track.start;
  for (int axis = 0; axis < sweep_.rank; ++axis) result += at[axis] * track.strides[axis];
  return result;
}

void Interpreter::advance(Axes& at, int64_t count) const {
  for (int axis = 0; axis < sweep_.rank && count > 0; ++axis) {
    at[axis] += count;
    const int64_t length = sweep_.shape[axis];
    count = at[axis] < length ? 0 : at[axis] == length ? 1 : at[axis] / length;
    at[axis] -= count * length;
  }
}

template <class Body>
void Interpreter::each_run(const Track& track, const Body& body) const {
  Axes at = at_;
  for (int64_t done = 0; done < count_;) {
    const int64_t length = std::min(count_ - done, sweep_.shape[0] - at[0]);
    body(position(track, at), done, length);
    done += length;
    advance(at, length);
  }
}

void Interpreter::set_uniform(int index, const void* value) {
  with_size(all_[index].size, [&](auto bytes) { std::memcpy(home(index), value, bytes); });
  values_[index] = {home(index), 1};
}

const std::byte* Interpreter::spread(int index, int count) {
  Values& values = values_[index];
  if (values.copies > 0 && values.copies < count) {
    const int size = all_[index].size;
    copy_run(count, size, values.data, 0, home(index), size);
    values.copies = count;
  }
  return values.data;
}

void Interpreter::load(int index) {
  const int place = all_[index].step.operands[0];
  const Slot& slot = program_.slots[place];
  const Track& track = sweep_.tracks[place];
  const int64_t stride = track.strides[0];
  if (one_run_ && stride == 0) {
    const int64_t only = position(track, at_);
    const void* const element = Track::address(only);
    return set_uniform(index, slot.role == Slot::Role::read ? element : &only);
  }
  // A value that is stored as it is could be overwritten first, as in a swap.
  if (is_direct(place) && !all_[index].stored) {
    values_[index] = {Track::address(position(track, at_))};
    return;
  }
  std::byte* const out = home(index);
  const int64_t size = size_of(slot.type);
  each_run(track, [=](int64_t first, int64_t offset, int64_t length) {
    if (slot.role == Slot::Role::read) {
      return copy_run(length, size, Track::address(first), stride, out + offset * size, size);
    }
    Int64* const indices = reinterpret_cast<Int64*>(out) + offset;
    for (int64_t i = 0; i < length; ++i) indices[i] = first + i * stride;
  });
  values_[index] = {out};
}

// Values that are all the same go to the instruction's own register, whatever `out` is.
void Interpreter::compute(int index, std::byte* out) {
  const Instruction& it = all_[index];
  Operands operands{count_, {}, out};
  unsigned scalars = 0;
  for (int k = 0; k < it.operands; ++k) {
    const Values& values = values_[it.step.operands[k]];
    operands.in[k] = values.data;
    scalars |= (values.copies > 0 ? 1U : 0U) << k;
  }
  if (scalars + 1 == 1U << it.operands) {
    it.loop({1, operands.in, home(index)});
    values_[index] = {home(index), 1};
    return;
  }
  if (it.scalar_loops != nullptr) {
    (*it.scalar_loops)[scalars](operands);
  } else {
    for (int k = 0; k < it.operands; ++k) spread(it.step.operands[k], count_);
    it.loop(operands);
  }
  values_[index] = {out};
}

void Interpreter::fetch(int index) {
  const Instruction& it = all_[index];
  const std::byte* const table = Track::address(sweep_.tracks[it.step.detail].start);
  const Values& given = values_[it.step.operands[0]];
  const Int64* const offsets = given.as<Int64>();
  if (given.copies > 0) return set_uniform(index, table + offsets[0]);
  const int count = count_;
  std::byte* const out = home(index);
  with_size(it.size, [=, this](auto bytes) {
    Int64 gaps = offsets[count - 1] - offsets[0] - (count - 1) * bytes;
    if (gaps == 0) {
      for (int i = 1; i < count; ++i) gaps |= offsets[i] - offsets[i - 1] - bytes;
    }
    values_[index] = {gaps == 0 ? table + offsets[0] : out};
    if (gaps == 0) return;
    for (int i = 0; i < count; ++i) std::memcpy(out + i * bytes, table + offsets[i], bytes);
  });
}

// Nearly always there is no finding, and then nothing that follows costs anything.
void Interpreter::stray(int index) {
  const formula::Step& step = all_[index].step;
  const Values& given = values_[step.operands[0]];
  const Int64* const subscripts = given.as<Int64>();
  const auto length = values_[step.operands[1]].at<Int64>(0);
  const int count = given.copies > 0 ? 1 : count_;
  uint64_t signs = 0;
  for (int i = 0; i < count; ++i) {
    const auto bits = static_cast<uint64_t>(subscripts[i]);
    signs |= bits | (static_cast<uint64_t>(length) - 1 - bits);
  }
  const Z none{};
  if (signs >> 63 == 0) return set_uniform(index, &none);
  Z* const out = reinterpret_cast<Z*>(home(index));
  for (int i = 0; i < count; ++i) {
    out[i] = formula::math::op_stray(subscripts[i], length, step.detail);
  }
  values_[index] = {home(index), given.copies > 0 ? 1 : 0};
}

void Interpreter::pass(int index, const Packing& packing) {
  const Values& given = values_[all_[index].step.operands[0]];
  if (given.copies > 0) return set_uniform(index, given.data);
  values_[index] = {packing.takes_all() ? given.data : home(index)};
  if (!packing.takes_all()) packing.gather(all_[index].size, given.data, home(index));
}

// `packing` is null in a loop that does not pack.
void Interpreter::update(int index, const Packing* packing) {
  const Instruction& it = all_[index];
  const int variable = it.step.operands[0];
  const int operand = it.step.operands[1];
  Values given = values_[operand];
  constexpr std::array<std::byte, 16> zeros{};
  if (given.copies > 0 && std::memcmp(given.data, zeros.data(), it.size) == 0) return;
  std::byte* const whole = home(variable);
  const bool takes_all = packing == nullptr || packing->takes_all();
  if (takes_all && given.copies > 0 && values_[variable].copies > 0) {
    if (it.loop == nullptr) return set_uniform(variable, given.data);
    it.loop({1, {whole, given.data}, whole});
    values_[variable].copies = 1;
    return;
  }
  if (it.loop != nullptr || !takes_all) spread(variable, takes_all ? count_ : packing->outside);
  values_[variable].copies = 0;
  if (it.loop != nullptr) {
    std::byte* const own = takes_all ? whole : home(index);
    if (!takes_all) packing->gather(it.size, whole, own);
    it.loop({count_, {own, spread(operand, count_)}, own});
    given = {own};
  } else if (takes_all) {
    std::memcpy(whole, spread(operand, count_), static_cast<size_t>(count_) * it.size);
  }
  if (!takes_all) packing->scatter(it.size, given, whole);
}

void Interpreter::branch(int index) {
  const Values condition = values_[all_[index].step.operands[0]];
  const auto* const holds = condition.as<uint8_t>();
  const int outside = count_;
  int taken = condition.copies > 0 ? holds[0] * outside : 0;
  for (int i = 0; condition.copies == 0 && i < outside; ++i) taken += holds[i];
  Packing& packing = packings_[depth_++];
  packing.outside = outside;
  for (const int arm : {0, 1}) {
    count_ = packing.count = arm == 0 ? taken : outside - taken;
    if (count_ == 0) continue;
    if (count_ < outside) packing.choose([=](int i) { return holds[i] != arm; });
    run_all(all_[index].blocks[arm], &packing);
  }
  count_ = outside;
  --depth_;
}

void Interpreter::loop(int index) {
  const Instruction& it = all_[index];
  const Values first = values_[it.step.operands[0]];
  const Values lengths = values_[it.step.operands[1]];
  const int outside = count_;
  const auto [shortest, longest] =
      std::ranges::minmax(std::span(lengths.as<Int64>(), lengths.copies > 0 ? 1 : outside));
  Packing* const packing = it.packs ? &packings_[depth_++] : nullptr;
  if (it.packs) packing->outside = packing->count = outside;
  Int64* const counters = reinterpret_cast<Int64*>(home(index));
  for (Int64 turn = 0; turn < longest; ++turn) {
    if (turn >= shortest && packing != nullptr) {
      packing->choose([&](int i) { return lengths.as<Int64>()[i] > turn; });
      count_ = packing->count;
    }
    const Int64* starts = first.as<Int64>();
    if (first.copies == 0 && count_ < outside && packing != nullptr) {
      packing->gather(sizeof(Int64), first.data, home(index));
      starts = counters;
    }
    const Int64 rise = turn * it.step.detail;
    const int count = first.copies > 0 ? 1 : count_;
    for (int i = 0; i < count; ++i) counters[i] = formula::math::op_add(starts[i], rise);
    values_[index] = {home(index), first.copies > 0 ? 1 : 0};
    run_all(it.blocks[0], packing);
  }
  count_ = outside;
  if (it.packs) --depth_;
}

void Interpreter::run_all(std::span<const int> block, const Packing* packing) {
  for (const int index : block) {
    const Instruction& it = all_[index];
    const Int64 whole = it.step.op == Op::literal ? it.step.detail : 0;
    const formula::Number zero;
    switch (it.step.op) {
        // clang-format off
      case Op::load: load(index); break;
      case Op::number: set_uniform(index, &program_.numbers[it.step.operands[0]]); break;
      case Op::literal: set_uniform(index, &whole); break;  // the low bytes come first
      case Op::variable: set_uniform(index, &zero); break;
      case Op::fetch: fetch(index); break;
      case Op::stray: stray(index); break;
      case Op::update: update(index, packing); break;
      case Op::branch: branch(index); break;
      case Op::loop: loop(index); break;
      // clang-format on
      default:
        it.passes&& packing != nullptr ? pass(index, *packing) : compute(index, home(index));
    }
  }
}

void Interpreter::report(const Values& findings, const Track& track) const {
  for (const Z& finding : std::span(findings.as<Z>(), findings.copies > 0 ? 1 : count_)) {
    if (finding.re == 0) continue;
    auto& kept = reinterpret_cast<formula::Finding*>(
        Track::address(track.start))[static_cast<int>(finding.re)];
    std::atomic_ref(kept.found) = 1;
    const std::atomic_ref greatest(kept.greatest);
    const auto value = formula::math::with_bits_of<uint64_t>(finding.im);
    uint64_t known = greatest;
    while (known < value && !greatest.compare_exchange_weak(known, value)) continue;
  }
}

void Interpreter::run_block() {
  // Once the last step has its operands nothing more is read, so it may write to its array at once.
  const std::span<const int> block = plan_.outermost;
  const int last = program_.slots.back().step;
  std::byte* direct = nullptr;
  if (is_direct(program_.slots.size() - 1) && !block.empty() && block.back() == last &&
      all_[last].loop != nullptr) {
    run_all(block.first(block.size() - 1), nullptr);
    compute(last, direct = Track::address(position(sweep_.tracks.back(), at_)));
  } else {
    run_all(block, nullptr);
  }
  for (size_t index = 0; index < program_.slots.size(); ++index) {
    const Slot& slot = program_.slots[index];
    if (!slot.is_stored()) continue;
    const Track& track = sweep_.tracks[index];
    const Values& values = values_[slot.step];
    if (slot.role == Slot::Role::findings) report(values, track);
    if (slot.role != Slot::Role::write) continue;
    if (index + 1 == program_.slots.size() && values.data == direct) continue;
    const int64_t size = size_of(slot.type);
    const int64_t stride = values.copies > 0 ? 0 : size;
    each_run(track, [&](int64_t first, int64_t offset, int64_t length) {
      copy_run(length, size, values.data + offset * stride, stride, Track::address(first),
               track.strides[0]);
    });
  }
}

void Interpreter::run(int64_t begin, int64_t end) {
  at_ = {};
  advance(at_, begin);
  for (; begin < end; begin += count_) {
    const int64_t left_in_row = sweep_.shape[0] - at_[0];
    // Short rows are gathered, several to a block.
    const int64_t most = sweep_.shape[0] >= block_length / 4 ? left_in_row : block_length;
    count_ = static_cast<int>(std::min({int64_t{plan_.length}, most, end - begin}));
    one_run_ = count_ <= left_in_row;
    run_block();
    advance(at_, count_);
  }
}

}  // namespace

void interpret(const Program& program, const Sweep& sweep, int threads) {
  // Measured on 16 cores, where a sleeping worker takes about 30 microseconds to come.
  constexpr double nanoseconds_worth_sharing = 50e3;
  constexpr double nanoseconds_worth_a_thread = 10e3;
  constexpr int64_t longest_share = 1
                                    << 18;  // a huge page of doubles, which one thread then faults
  const Plan plan(program, sweep);
  const int64_t count = sweep.count();
  const double cost = program.cost();
  const double work = cost * static_cast<double>(count);
  if (work < nanoseconds_worth_sharing) threads = 1;
  threads = static_cast<int>(std::clamp<double>(work / nanoseconds_worth_a_thread, 1, threads));
  // Elements that take long are shared out even if they are few.
  const int64_t unit = cost > nanoseconds_worth_a_thread ? 16 : block_length;
  const int64_t shares = (program.has(Op::loop) ? 16 : 4) * int64_t{threads};
  const int64_t share = std::min(
      round_up(std::max(divide_up(count, shares), std::min<int64_t>(count / threads, block_length)),
               unit),
      longest_share);
  // This thread's registers come first, so that nothing is written if there is no memory for them.
  Interpreter own(program, sweep, plan);
  if (threads == 1) return own.run(0, count);
  alignas(64) std::atomic<int64_t> next{0};
  const auto take_shares = [&](Interpreter& interpreter) {
    for (int64_t begin = 0; (begin = next.fetch_add(share)) < count;) {
      interpreter.run(begin, std::min(begin + share, count));
    }
  };
  platform::Team team(threads - 1, [&] {
    try {
      Interpreter helper(program, sweep, plan);
      take_shares(helper);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the others do its share
    }
  });
  take_shares(own);
  team.join();
}

}  // namespace towline::cpu

#include "core/backend/cpu/step_loops.hpp"

#include "core/formula/dispatch.hpp"
#include "core/formula/special.hpp"

namespace towline::cpu {
namespace {

using formula::Op;
namespace math = formula::math;

// `Element` is a function object without state, and `In` are the types that it takes.
template <class Element, class... In, size_t... k>
[[gnu::always_inline]] inline void each_element(const Operands& operands,
                                                std::index_sequence<k...> /*places*/) {
  using Out = decltype(Element{}(In{}...));
  const auto in = operands.in;
  auto* const out = reinterpret_cast<Out*>(operands.out);
  const int count = operands.count;
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int i = 0; i < count; ++i) {
    const Out value = Element{}(reinterpret_cast<const In*>(in[k])[i]...);
    if constexpr (math::is_complex<Out>) {
      out[i].re = value.re;
      out[i].im = value.im;
    } else {
      out[i] = value;
    }
  }
}

template <class Element, class... In>
void plain_loop(const Operands& operands) {
  each_element<Element, In...>(operands, std::index_sequence_for<In...>());
}

#ifdef __x86_64__
template <class Element, class... In>
[[gnu::target("avx2"), gnu::flatten]] void avx2_loop(const Operands& operands) {
  each_element<Element, In...>(operands, std::index_sequence_for<In...>());
}
#endif

// Only arithmetic gains from wider instructions; the rest is calls to the C library.
template <bool arithmetic, class Element, class... In>
StepLoop best_loop() {
#ifdef __x86_64__
  if constexpr (arithmetic) {
    if (has_avx2()) return avx2_loop<Element, In...>;
  }
#endif
  return plain_loop<Element, In...>;
}

template <Op op, class Element>
StepLoop loop_of(formula::Sort sort) {
  return formula::dispatch_sort(sort, []<class T>(T) -> StepLoop {
    constexpr formula::Operation operation = describe(op);
    constexpr bool arithmetic =
        math::is_complex<T> ? operation.complex_cost <= 15 : operation.real_cost <= 6;
    if constexpr ((operation.takes & formula::kind_for<T>) == 0) {
      fail(TOW_ERROR_INTERNAL, operation.name, " was given a type that it does not take");
    } else if constexpr (operation.operands == 1) {
      return best_loop<arithmetic, Element, T>();
    } else if constexpr (operation.operands == 2) {
      return best_loop<arithmetic, Element, T, T>();
    } else {
      return best_loop<arithmetic, Element, math::Truth, T, T>();
    }
  });
}

#define TOWLINE_ELEMENT(name, ...)                                       \
  struct Element_##name {                                                \
    auto operator()(auto... in) const { return math::op_##name(in...); } \
  };
TOWLINE_OPERATIONS(TOWLINE_ELEMENT)

template <class To>
struct Conversion {
  To operator()(auto from) const { return math::convert<To>(from); }
};

#ifdef __x86_64__
struct PlainQuotient {
  auto operator()(auto a, auto b) const { return math::plain_quotient(a, b); }
};

// Few blocks have a number that needs taming, and looking for one is quicker than taming all.
template <class T, class Bits>
[[gnu::target("avx2")]] void quotient_loop(const Operands& operands) {
  const auto least = math::with_bits_of<Bits>(math::Tamed<T>::least);
  const auto most = math::with_bits_of<Bits>(math::Tamed<T>::most / 2);
  const int parts = 2 * operands.count;
  Bits wild = 0;  // in its sign
  for (const std::byte* const numbers : {operands.in[0], operands.in[1]}) {
    for (int i = 0; i < parts; ++i) {
      const auto size = math::with_bits_of<Bits>(fabs(reinterpret_cast<const T*>(numbers)[i]));
      wild |= (most - size) | ((size - least) & -size);
    }
  }
  using Z = math::Complex<T>;
  (wild < 0 ? avx2_loop<Element_divide, Z, Z> : avx2_loop<PlainQuotient, Z, Z>)(operands);
}
#endif

}  // namespace

StepLoop loop_for(const formula::Step& step) {
  if (const StepLoop loop = vector_library_loop(step.op, step.from)) return loop;
  if (const StepLoop loop = step.op == Op::cis ? cis_loop(step.from) : nullptr) return loop;
#ifdef __x86_64__
  if (step.op == Op::divide && kind_of(step.from) == formula::complexes && has_avx2()) {
    return is_double(type_of(step.from)) ? quotient_loop<double, int64_t>
                                         : quotient_loop<float, int32_t>;
  }
#endif
  switch (step.op) {
#define TOWLINE_CASE(name, ...) \
  case Op::name:                \
    return loop_of<Op::name, Element_##name>(step.from);
    TOWLINE_OPERATIONS(TOWLINE_CASE)
    default:
      return formula::dispatch_sort(step.sort, [&]<class To>(To) {
        return formula::dispatch_sort(step.from, []<class From>(From) {
          return best_loop<math::is_complex<To>, Conversion<To>, From>();
        });
      });
  }
}

}  // namespace towline::cpu

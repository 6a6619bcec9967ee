// A GPU's teams for the algorithms of core/small.
#pragma once

#include <cuda/std/complex>

#include "core/small/tile.hpp"
#include "kernels/fetch.cuh"
#include "kernels/launch.cuh"

namespace towline::kernels {

constexpr int most_lanes = 256;

struct Threads {
  __device__ void sync() const { lanes > 32 ? __syncthreads() : __syncwarp(); }
  __device__ bool any(bool flag) const { return __any_sync(all_lanes, flag); }
  template <class T>
  __device__ void fetch(T& to, const T& from) const {
    fetch_cached(to, from);
  }
  __device__ void await() const {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    sync();
  }

  template <class T>
  __device__ bool factor_by_library(small::Tile<T>, small::Line<int>) const {
    return false;
  }

  // In these each warp goes through all of the terms, so that none waits for another.
  template <class Term>
  __device__ auto sum(int count, const Term& term) const {
    decltype(term(0)) total{};
    each_term(count, [&](int i) { total += term(i); });
    each_partner([&](int mask) { total += exchanged(total, mask); });
    return total;
  }
  template <class Term>
  __device__ auto largest(int count, const Term& term) const {
    auto most = -small::infinite<decltype(term(0))>;
    each_term(count, [&](int i) { most = std::max(most, term(i)); });
    return largest_held(most);
  }
  template <class Part, class Use>
  __device__ void each_sum(int count, const Part& part, const Use& use) const {
    const int in_warp = min(lanes, 32);
    if (2 * count > in_warp) return each_term(count, [&](int i) { use(i, part(i, 0, 1)); });
    const int doublings = 4 * count > in_warp ? 1 : 2;  // of the threads that share a sum
    const int i = lane % 32 >> doublings;
    auto total = i < count ? part(i, lane & ((1 << doublings) - 1), 1 << doublings) : 0;
    total += exchanged(total, 1);
    if (doublings > 1) total += exchanged(total, 2);
    if (i < count) use(i, total);
  }
  template <class R>
  __device__ R largest_held(R most) const {
    each_partner([&](int mask) { most = std::max(most, exchanged(most, mask)); });
    return most;
  }
  template <class Term>
  __device__ int place_of_largest(int count, const Term& term) const {
    decltype(term(0)) most = -1;
    int place = 0;
    const auto consider = [&](auto size, int other) {
      const bool better = size > most || (size == most && other < place);
      most = better ? size : most;
      place = better ? other : place;
    };
    each_term(count, [&](int i) { consider(term(i), i); });
    each_partner([&](int mask) { consider(exchanged(most, mask), exchanged(place, mask)); });
    return place;
  }

  // In these two, several loads come before any store, which the compiler could not move them past.
  template <class T, class Change>
  __device__ void change(small::Line<T> line, int length, const Change& changed) const {
    int i = 0;
#pragma unroll 1
    for (; i + 4 <= length; i += 4) {
      T values[4];
#pragma unroll
      for (int t = 0; t < 4; ++t) values[t] = changed(i + t, line[i + t]);
#pragma unroll
      for (int t = 0; t < 4; ++t) line[i + t] = values[t];
    }
#pragma unroll 1
    for (; i < length; ++i) line[i] = changed(i, line[i]);
  }
  template <class T, class Turn>
  __device__ void rotate(small::Tile<T> a, int count, small::Line<Turn> turns) const {
    small::share(*this, 0, a.rows, [&](int i) {
      T carried = a(i, 0);
      change(a.transposed().column(i), count, [&](int t, T) {
        T result = carried;
        turns[t].apply(result, carried = a(i, t + 1));
        return result;
      });
      a(i, count) = carried;
    });
  }

  template <class T>
  static __device__ T exchanged(T value, int mask) {
    if constexpr (is_complex_v<T>) {
      return {exchanged(value.real(), mask), exchanged(value.imag(), mask)};
    } else {
      return __shfl_xor_sync(all_lanes, value, mask);
    }
  }
  template <class Body>
  __device__ void each_term(int count, const Body& body) const {
#pragma unroll 1
    for (int i = lane % 32; i < count; i += min(lanes, 32)) body(i);
  }
  template <class Body>
  __device__ void each_partner(const Body& body) const {
#pragma unroll 1
    for (int mask = min(lanes, 32) / 2; mask > 0; mask /= 2) body(mask);
  }

  int lane;
  int lanes;
};

// For a team of several warps whose tiles are in global memory.
struct FarThreads : Threads {
  template <class T>
  __device__ void fetch(T& to, const T& from) const {
    to = from;
  }
  __device__ void await() const { sync(); }

  // Neighbouring threads load neighbouring elements: a warp takes each column, or in a transpose a
  // thread does. Its many copies would take a megabyte of the library.
  template <class T>
  static __device__ __noinline__ void reflect(small::Line<T> v, T tau, small::Tile<T> c) {
    const int in_column = c.down == 1 ? 32 : 1;
    const Threads sharers{static_cast<int>(threadIdx.x) % in_column, in_column};
    const int length = (c.rows - sharers.lane + in_column - 1) / in_column;
    const small::Line<T> part{&v[sharers.lane], in_column * v.step};
#pragma unroll 1
    for (int j = threadIdx.x / in_column; j < c.columns; j += blockDim.x / in_column) {
      const small::Line<T> column{&c(sharers.lane, j), in_column * c.down};
      T weight = small::dot(part, column, length);
      sharers.each_partner([&](int mask) { weight += exchanged(weight, mask); });
      small::subtract(sharers, column, part, times(tau, weight), length);
    }
    __syncthreads();
  }
};

}  // namespace towline::kernels

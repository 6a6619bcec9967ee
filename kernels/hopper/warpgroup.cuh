// The warpgroup products of capability 9.0, and a block that keeps them fed: one warp has the copy
// engine fill a ring of stages, and two warpgroups take each stage in turn.
#pragma once

#include "kernels/hopper/tensor_copy.cuh"
#include "kernels/hopper/tiles.cuh"

namespace towline::kernels::warpgroup {

constexpr int threads = 3 * 128;
constexpr int working_warps = 8;

// The feeding warpgroup gives its registers to the two that work.
__device__ inline bool is_feeder() { return __shfl_sync(all_lanes, threadIdx.x / 128, 0) == 2; }
__device__ inline void give_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 24;"); }
__device__ inline void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 240;"); }

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
// Returns once all but so many of the latest batches are done.
template <int Pending>
__device__ void end_products() {
  asm volatile(
      "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned %0;" ::"n"(Pending)
      : "memory");
}

// Keeps the compiler from using sums that the tensor cores are still writing.
template <class Sum, int Count>
__device__ void settle(Sum (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    Sum& sum = sums[i];  // a loop over the range is not always unrolled
    if constexpr (RealNumber<Sum>) {
      asm volatile("" : "+f"(sum)::"memory");
    } else {
      asm volatile("" : "+r"(sum)::"memory");
    }
  }
}

template <class Stage, int Count>
struct Ring {
  Stage stages[Count];
  Barrier filled[Count];
  Barrier read[Count];

  // The whole block calls this.
  static __device__ Ring& open() {
    extern __shared__ __align__(1024) std::byte memory[];
    auto& ring = *reinterpret_cast<Ring*>(memory);
    if (threadIdx.x < Count) {
      ring.filled[threadIdx.x].start(1);
      ring.read[threadIdx.x].start(working_warps);
      show_to_copy_engine();
    }
    __syncthreads();
    return ring;
  }

  struct Turn {
    int stage = 0;
    int phase = 0;

    __device__ void advance() {
      if (++stage < Count) return;
      stage = 0;
      phase ^= 1;
    }
  };

  // For one thread. A barrier that has just been started counts its phase 1 as over.
  __device__ Barrier& claim(Turn turn, int bytes) {
    read[turn.stage].wait(turn.phase ^ 1);
    filled[turn.stage].expect(bytes);
    return filled[turn.stage];
  }
  __device__ const Stage& await(Turn turn) {
    filled[turn.stage].wait(turn.phase);
    return stages[turn.stage];
  }
  __device__ void release(Turn turn) {
    if (threadIdx.x % 32 == 0) read[turn.stage].arrive();
  }

  // Gives the sums over so many stages. `start` begins one's products, which run while the stage
  // before it is given back.
  template <class Sums, class Start>
  __device__ void multiply(Turn& turn, int count, Sums& sums, const Start& start) {
    const auto begin = [&] {
      const Stage& stage = await(turn);
      begin_products();
      start(stage);
      end_products<1>();
    };
#pragma unroll
    for (auto& sum : sums) sum = 0;
    settle(sums);
    begin();
#pragma unroll 1
    for (int begun = 1; begun < count; ++begun) {
      const Turn before = turn;
      turn.advance();
      begin();
      release(before);
    }
    end_products<0>();
    settle(sums);
    release(turn);
    turn.advance();
  }
};

template <class Ring>
Grid grid(int blocks) {
  return {.blocks = unsigned(blocks), .threads = threads, .shared_bytes = sizeof(Ring)};
}

// An operand in shared memory, each of whose lines runs along the depth. Without a swizzle it is
// made of 8 lines x 16 bytes, with these distances along the depth and across it.
__device__ inline uint64_t operand(const void* first, uint64_t along, uint64_t across) {
  return (shared_address(first) & 0x3FFFF) >> 4 | along >> 4 << 16 | across >> 4 << 32;
}
// For lines of 128 bytes, as CU_TENSOR_MAP_SWIZZLE_128B leaves them. Lines that run across the
// depth go on `further` bytes away.
__device__ inline uint64_t swizzled_operand(const void* first, uint64_t further = 16) {
  return operand(first, further, 1024) | uint64_t{1} << 62;
}

// clang-format off
#define TOWLINE_8(kind, i)                                            \
  kind(sums[i]), kind(sums[i + 1]), kind(sums[i + 2]), kind(sums[i + 3]), \
  kind(sums[i + 4]), kind(sums[i + 5]), kind(sums[i + 6]), kind(sums[i + 7])
#define TOWLINE_64(kind, i)                                                                 \
  TOWLINE_8(kind, i), TOWLINE_8(kind, i + 8), TOWLINE_8(kind, i + 16), TOWLINE_8(kind, i + 24), \
  TOWLINE_8(kind, i + 32), TOWLINE_8(kind, i + 40), TOWLINE_8(kind, i + 48), TOWLINE_8(kind, i + 56)
#define TOWLINE_TEN(d) \
  ",%" #d "0,%" #d "1,%" #d "2,%" #d "3,%" #d "4,%" #d "5,%" #d "6,%" #d "7,%" #d "8,%" #d "9"
#define TOWLINE_FIRST_60 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9" \
  TOWLINE_TEN(1) TOWLINE_TEN(2) TOWLINE_TEN(3) TOWLINE_TEN(4) TOWLINE_TEN(5)
#define TOWLINE_FIRST_128 TOWLINE_FIRST_60 TOWLINE_TEN(6) TOWLINE_TEN(7) TOWLINE_TEN(8) \
  TOWLINE_TEN(9) TOWLINE_TEN(10) TOWLINE_TEN(11) ",%120,%121,%122,%123,%124,%125,%126,%127"

// A warp has 16 of the 64 rows. Lane 4 g + t has, in sums[4 j] and the next, columns 8 j + 2 t and
// the next of row g, and then the same of row g + 8.

// 64 x 128 x 16 in half precision. a[0] has row g at depth 2 t and the next, a[1] row g + 8, and
// the other two the same 8 deeper.
__device__ inline void add_product(float (&sums)[64], const uint32_t (&a)[4], uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" TOWLINE_FIRST_60
               ",%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, 1, 1, 1, 0;"
               : TOWLINE_64("+f", 0)
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

// 64 x 256 x 16 in bfloat16, where the lines of b run across the depth.
__device__ inline void add_product(float (&sums)[128], uint64_t a, uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {" TOWLINE_FIRST_128
               "}, %128, %129, 1, 1, 1, 0, 1;"
               : TOWLINE_64("+f", 0), TOWLINE_64("+f", 64)
               : "l"(a), "l"(b));
}

// 64 x 256 x 32 in signed bytes.
__device__ inline void add_product(int (&sums)[128], uint64_t a, uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {" TOWLINE_FIRST_128
               "}, %128, %129, 1;"
               : TOWLINE_64("+r", 0), TOWLINE_64("+r", 64)
               : "l"(a), "l"(b));
}
// clang-format on

#undef TOWLINE_8
#undef TOWLINE_64
#undef TOWLINE_TEN
#undef TOWLINE_FIRST_60
#undef TOWLINE_FIRST_128

}  // namespace towline::kernels::warpgroup

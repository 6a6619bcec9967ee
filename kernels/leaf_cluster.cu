// A leaf whose blocks form one cluster, and write their candidates into each other's shared memory.
#include "kernels/leaf.cuh"

namespace towline::kernels {
namespace {

#if __CUDA_ARCH__ >= 900
// A store that counts itself off at the receiver's barrier takes one trip across the cluster, where
// a store and a cluster barrier would take two. No block can be more than a step ahead of another,
// so two sets of inboxes are enough.
template <class Entry>
class ClusterExchange {
 public:
  struct Shared {
    Entry inboxes[2][Leaf::most_cluster_blocks];
    uint64_t barriers[2];
  };

  static __device__ void arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
  static __device__ void wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

  __device__ explicit ClusterExchange(Shared& shared)
      : shared_(shared),
        barriers_(kept(local(shared.barriers))),
        own_piece_(kept(local(&shared.inboxes[0][blockIdx.x]) + threadIdx.x % 32 * 16)) {
    if (threadIdx.x < 2) {
      asm volatile(
          "mbarrier.init.shared::cta.b64 [%0], 1;\n\t"
          "fence.mbarrier_init.release.cluster;" ::"r"(local(&shared.barriers[threadIdx.x]))
          : "memory");
    }
    __syncthreads();
    arrive();
    wait();
  }

  template <int Pieces>
  __device__ const Entry& elect(int step, const Entry& ours, int live, Vote& winner) {
    const unsigned turn = step & 1;
    const Entry* const inbox = shared_.inboxes[turn];
    const uint32_t barrier = barriers_ + turn * sizeof(uint64_t);
    const int blocks = gridDim.x;
    // Beyond these, the inbox has held zeros since it was last used.
    const int pieces = min(Pieces, 1 + ((live + 2) * words_in<decltype(*ours.row)> + 3 >> 2));
#pragma unroll
    for (int start = 0; start < Pieces; start += 32) {
      const int index = start + threadIdx.x % 32;
      if (index >= pieces) continue;
      const uint4 piece = ours.piece(index, live);
      const uint32_t place = own_piece_ + turn * sizeof shared_.inboxes[0] + 16 * start;
#pragma unroll 1
      for (int block = threadIdx.x / 32; block < blocks; block += warps_) {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
            " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(in_block(place, block)),
            "r"(piece.x), "r"(piece.y), "r"(piece.z), "r"(piece.w), "r"(in_block(barrier, block))
            : "memory");
      }
    }
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
                   "r"(blocks * pieces * 16)
                   : "memory");
    }
    asm volatile(
        "{\n\t.reg .pred done;\n"
        "again:\n\t"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n\t"
        "@!done bra again;\n}" ::"r"(barrier),
        "r"(step >> 1 & 1)
        : "memory");
    winner = Vote::among(inbox, blocks);
    return inbox[winner.voter()];
  }

 private:
  static __device__ uint32_t local(const void* address) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(address));
  }
  static __device__ uint32_t in_block(uint32_t address, int block) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
  }
  // The compiler would work a value out again in each step, from places that are slow to read.
  static __device__ uint32_t kept(uint32_t value) {
    return __shfl_sync(all_lanes, value, threadIdx.x % 32);
  }

  Shared& shared_;
  uint32_t barriers_;
  uint32_t own_piece_;
  uint32_t warps_ = kept(blockDim.x / 32);
};
#endif

template <class T, int Rows>
__global__ __launch_bounds__(Leaf::most_threads, 1) void leaf_in_cluster(
    [[maybe_unused]] const __grid_constant__ LeafTask<T> task) {
#if __CUDA_ARCH__ >= 900
  using Ours = LeafRows<T, Rows>;
  __shared__ typename Ours::Shared shared;
  using Exchange = ClusterExchange<typename Ours::Entry>;
  __shared__ typename Exchange::Shared messages;
  Exchange exchange(messages);
  await_earlier_kernels();
  Ours(task).factor(shared, exchange);
  // No block leaves while its messages may be on their way.
  exchange.arrive();
  exchange.wait();
#endif
}

}  // namespace

int prepare_clusters(const Stream& stream) {
  // Its block takes most of a multiprocessor's registers, so no other leaf is harder to place.
  const auto* const kernel =
      reinterpret_cast<const void*>(leaf_in_cluster<Complex<double>, Leaf::most_rows_each>);
  // Code that was built for an older GPU has an empty kernel here.
  if (capability_of(stream, kernel) < 90) return 0;
  int most = Leaf::most_cluster_blocks;
  const int fitting =
      largest_cluster(stream, kernel, {unsigned(most), Leaf::most_threads, Grid::one_cluster});
  while (most > fitting) most /= 2;
  return most > 1 ? most : 0;
}

void factor_leaf_in_cluster(const Stream& stream, Leaf leaf, Matrix a, int32_t* pivots, int first,
                            Moves moves) {
  dispatch_leaf(a.type, leaf.rows_each, [&]<class T, class Rows>(T, Rows) {
    launch(stream, leaf_in_cluster<T, Rows::value>,
           {unsigned(leaf.blocks), unsigned(leaf.threads), Grid::one_cluster},
           {Columns<T>(a), pivots, first, moves});
  });
}

}  // namespace towline::kernels

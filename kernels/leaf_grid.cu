// A leaf whose blocks pass their candidates through global memory: for GPUs without clusters, and
// for panels too tall for one.
#include "kernels/leaf.cuh"

namespace towline::kernels {
namespace {

template <class Entry>
struct GridExchange {
  static constexpr int entry_words = words_in<Entry>;
  static constexpr int heading_words = 4;
  static_assert(2 * Leaf::most_grid_blocks * entry_words <= Leaf::mailbox_words);

  Mailbox mailbox;
  Entry& elected;

  // The first warp speaks for the block. Headings lie together, since everyone reads them all.
  template <int Pieces>
  __device__ const Entry& elect(int step, const Entry& ours, int live, Vote& winner) {
    constexpr int row_words = 4 * (Pieces - 1);
    const int lane = threadIdx.x;
    const int blocks = gridDim.x;
    const uint32_t tag = mailbox.tag + step;
    uint64_t* const headings = mailbox.words + step % 2 * Leaf::most_grid_blocks * entry_words;
    const auto row_of = [&](int block) {
      return headings + 2 * Leaf::most_grid_blocks + block * (entry_words - heading_words);
    };
    if (lane < 32) {
      if (lane < 2) post(headings + 2 * blockIdx.x + lane, tag, lane ? ours.position : ours.key);
      for (int word = lane; word < row_words; word += 32) {
        const uint32_t value = reinterpret_cast<const uint32_t*>(ours.row)[word];
        post(row_of(blockIdx.x) + word, tag,
             word < live * words_in<decltype(*ours.row)> ? value : 0);
      }

      uint32_t votes[2 * Leaf::most_grid_blocks / 32];
      collect(tag, votes, [&](int i) {
        const int block = lane + i / 2 * 32;
        return block < blocks ? headings + 2 * block + i % 2 : nullptr;
      });
      Vote best;
#pragma unroll
      for (int i = 0; i < Leaf::most_grid_blocks / 32; ++i) {
        best = best.or_better(Vote::of(votes[2 * i], votes[2 * i + 1], lane + 32 * i));
      }
      best = best.best_in_warp();

      uint32_t row[divide_up(row_words, 32)];
      collect(tag, row, [&](int i) {
        return lane + 32 * i < row_words ? row_of(best.voter()) + lane + 32 * i : nullptr;
      });
#pragma unroll
      for (int i = 0; 32 * i < row_words; ++i) {
        const int word = lane + 32 * i;
        if (word < row_words) reinterpret_cast<uint32_t*>(elected.row)[word] = row[i];
      }
      if (lane == 0) {
        elected.key = best.key;
        elected.position = best.position();
      }
    }
    __syncthreads();
    winner = Vote::of(elected.key, elected.position, 0);
    return elected;
  }
};

template <class T, int Rows>
__global__ __launch_bounds__(Leaf::most_threads,
                             1) void leaf_in_grid(const __grid_constant__ LeafTask<T> task,
                                                  Mailbox mailbox) {
  using Ours = LeafRows<T, Rows>;
  __shared__ typename Ours::Shared shared;
  __shared__ typename Ours::Entry elected;
  GridExchange<typename Ours::Entry> exchange{mailbox, elected};
  await_earlier_kernels();
  Ours(task).factor(shared, exchange);
}

}  // namespace

void factor_leaf_in_grid(const Stream& stream, Leaf leaf, Matrix a, int32_t* pivots, int first,
                         Moves moves, Mailbox mailbox) {
  dispatch_leaf(a.type, leaf.rows_each, [&]<class T, class Rows>(T, Rows) {
    launch(stream, leaf_in_grid<T, Rows::value>,
           {unsigned(leaf.blocks), unsigned(leaf.threads), Grid::all_at_once},
           {Columns<T>(a), pivots, first, moves}, mailbox);
  });
}

}  // namespace towline::kernels

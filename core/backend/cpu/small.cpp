// Stacks of small matrices, one after another on the calling thread.
#include <vector>

#include "core/backend/cpu/openblas.hpp"
#include "core/backend/cpu/queue.hpp"
#include "core/small/work.hpp"

namespace towline::cpu {
namespace {

using small::Line;

constexpr int widest_without_library = 16;  // measured on an AMD EPYC with AVX2

struct Alone {
  static constexpr int lane = 0;
  static constexpr int lanes = 1;

  static void sync() {}
  static bool any(bool flag) { return flag; }
  template <class T>
  static void fetch(T& to, const T& from) {
    to = from;
  }
  static void await() {}
  template <class T>
  bool factor_by_library(small::Tile<T> a, Line<int> pivots) const {
    if (a.rows < a.columns || a.columns <= widest_without_library) return false;
    blas::getrf(Matrix::column_major(a.data, type, a.rows, a.columns, a.across), pivots.data);
    return true;
  }

  template <class Term>
  static auto sum(int count, const Term& term) {
    decltype(term(0)) total{};
    for (int i = 0; i < count; ++i) total += term(i);
    return total;
  }
  template <class Term>
  static auto largest(int count, const Term& term) {
    auto most = -small::infinite<decltype(term(0))>;
    for (int i = 0; i < count; ++i) most = std::max(most, term(i));
    return most;
  }
  template <class Part, class Use>
  static void each_sum(int count, const Part& part, const Use& use) {
    for (int i = 0; i < count; ++i) use(i, part(i, 0, 1));
  }
  template <class R>
  static R largest_held(R value) {
    return value;
  }
  template <class Term>
  static int place_of_largest(int count, const Term& term) {
    int place = 0;
    auto most = term(0);
    for (int i = 1; i < count; ++i) {
      const auto size = term(i);
      place = size > most ? i : place;
      most = std::max(most, size);
    }
    return place;
  }

  template <class T, class Change>
  static void change(Line<T> line, int length, const Change& changed) {
    for (int i = 0; i < length; ++i) line[i] = changed(i, line[i]);
  }
  template <class T, class Turn>
  static void rotate(small::Tile<T> a, int count, Line<Turn> turns) {
    for (int t = 0; t < count; ++t) {
      // A real rotation treats the real and the imaginary parts alike.
      auto* const p = reinterpret_cast<Real<T>*>(&a(0, t));
      auto* const q = reinterpret_cast<Real<T>*>(&a(0, t + 1));
      const Turn turn = turns[t];
#pragma omp simd
      for (int i = 0; i < a.rows * (is_complex_v<T> ? 2 : 1); ++i) turn.apply(p[i], q[i]);
    }
  }

  Type type;
};

// As small::Cholesky, but by OpenBLAS, which needs the square. Its lower half is the quicker.
template <class T>
class LibraryCholesky {
 public:
  template <class Room>
  LibraryCholesky(const SmallTask& task, Room& room)
      : l_(room.template tile<T>(task.rows(), task.rows())) {}

  void run(const SmallTask& task, small::Member<Alone>& team) const {
    static constinit blas::Routine potrf("potrf");
    const small::Tile<T> u = l_.transposed();
    team.load(task.in[0], u, small::Band::upper());
    int info = 0;
    potrf(team.type, "L", l_.rows, l_.data, l_.across, &info);
    team.doubt_if(info != 0);
    for (int k = 0; k < l_.rows; ++k) team.doubt_if(!small::is_moderate(small::squared(l_(k, k))));
    // Nothing has written the other half, which stays zero.
    team.store<T>(task.out[0], u,
                  task.other_half == UpperHalf::kept ? small::Band::upper() : small::Band{});
  }

 private:
  small::Tile<T> l_;
};

template <bool Counting>
struct AmpleRoom : small::Room<Counting> {
  using small::Room<Counting>::Room;
  static constexpr bool is_scarce = false;
};

template <class Algorithm>
void run_on_each(const SmallTask& task) {
  AmpleRoom<true> counter;
  [[maybe_unused]] const Algorithm model(task, counter);
  std::vector<std::complex<double>> memory(counter.used() / sizeof(std::complex<double>) + 1);
  AmpleRoom<false> room(reinterpret_cast<std::byte*>(memory.data()));
  Algorithm algorithm(task, room);
  for (int32_t index = 0; index < task.in[0].count; ++index) {
    small::Member member(Alone{task.in[0].first.type}, index, true);
    algorithm.run(task, member);
    if (member.is_doubted()) task.doubts.places[(*task.doubts.length)++] = index;
  }
}

}  // namespace

void CpuQueue::work_on_small(const SmallTask& task) {
  if (task.work == SmallWork::cholesky && task.rows() > widest_without_library) {
    return dispatch(task.in[0].first.type,
                    [&]<class T>(T) { run_on_each<LibraryCholesky<T>>(task); });
  }
  small::with_algorithm(
      task, [&]<class Algorithm>(std::type_identity<Algorithm>) { run_on_each<Algorithm>(task); });
}

}  // namespace towline::cpu

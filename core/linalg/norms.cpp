// A p-norm is the p-norm of those of its parts. So an array is folded along one axis after another,
// into shorter arrays of norms in double precision, and no step can leave the range too soon.
#include "core/linalg/norms.hpp"

#include <numeric>

#include "core/base/overlap.hpp"
#include "core/base/scalar.hpp"
#include "core/platform/workers.hpp"
#include "core/transfer/formula_run.hpp"

namespace towline {
namespace {

// Up to this size of p every power is in range, and an entry far below the largest still counts.
constexpr double most_unscaled_p = 0.5;

Array part_of(Array array, int axis, int64_t first, int64_t length) {
  array.data += first * array.strides[axis];
  array.shape[axis] = length;
  return array;
}

// ---- On the CPU, a part is a run of neighbours ----

// Strides count elements.
template <class T>
struct Lines {
  static constexpr int64_t most = 512;

  const T* data;
  int64_t length;
  int64_t along;
  int64_t count;
  int64_t across;
};

template <class T>
double norm_with_care(const T* line, int64_t length, int64_t along, double p) {
  double extreme = p < 0 ? HUGE_VAL : 0;
  double sum = 0;
  for (int64_t i = 0; i < length; ++i) {
    const double size = modulus(line[i * along]);
    extreme = p < 0 ? std::min(extreme, size) : std::max(extreme, size);
    sum += p != 0 ? size : size != 0 ? 1 : 0;
  }
  if (p == 0 || p == 1 || std::isnan(sum)) return sum;
  if (std::isinf(p) || extreme == 0 || std::isinf(extreme)) return extreme;
  const double unit = std::abs(p) > most_unscaled_p ? extreme : 1;
  sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += std::pow(modulus(line[i * along]) / unit, p);
  return unit * std::pow(sum, 1 / p);
}

template <class T>
double square_of(T value) {
  const double re = std::real(value);
  const double im = std::imag(value);
  return is_complex_v<T> ? re * re + im * im : re * re;
}

// In the order of memory, on vectors.
template <class T, class Term>
void add_up(const Lines<T>& lines, double* sums, Term term) {
  const auto [data, length, along, count, across] = lines;
  if (count >= 4 && std::abs(across) < std::abs(along)) {
    std::fill_n(sums, count, 0.0);
    for (int64_t i = 0; i < length; ++i) {
#pragma omp simd
      for (int64_t j = 0; j < lines.count; ++j) {
        sums[j] += term(lines.data[i * lines.along + j * lines.across]);
      }
    }
    return;
  }
  constexpr int64_t lanes = 8;
  for (int64_t j = 0; j < count; ++j) {
    const T* const line = data + j * across;
    std::array<double, lanes> parts{};
    int64_t i = 0;
    for (; along == 1 && i + lanes <= length; i += lanes) {
#pragma GCC unroll 8
      for (int64_t k = 0; k < lanes; ++k) parts[k] += term(line[i + k]);
    }
    double sum = i > 0 ? std::accumulate(parts.begin(), parts.end(), 0.0) : 0;
    for (; i < length; ++i) sum += term(line[i * along]);
    sums[j] = sum;
  }
}

template <class T>
void write_norms(const Lines<T>& lines, double p, Matrix norms) {
  std::array<double, Lines<T>::most> sums;  // clearing it would take longer than a few short lines
  if (p == 1) add_up(lines, sums.data(), [](T value) { return modulus(value); });
  if (p == 2) add_up(lines, sums.data(), [](T value) { return square_of(value); });
  for (int64_t j = 0; j < lines.count; ++j) {
    const double norm =
        p == 1 ? sums[j]
        : p == 2 && sums[j] > 1e-280 && sums[j] < HUGE_VAL
            ? std::sqrt(sums[j])
            : norm_with_care(lines.data + j * lines.across, lines.length, lines.along, p);
    if (is_double(norms.type)) {
      *norms.as<double>(j) = norm;
    } else {
      *norms.as<float>(j) = static_cast<float>(norm);
    }
  }
}

// `firsts` has the shape of `norms`, and holds the first entry of each one's line.
void fold_lines(Job& job, const Array& firsts, int64_t length, int64_t along, double p,
                const Array& norms) {
  if (norms.count() == 0) return;
  const Sweep sweep =
      Sweep::over(firsts, std::array{Track::of(firsts, norms.rank), Track::of(norms, norms.rank)});
  // Lines that lie side by side are best read many at once.
  const bool abreast = std::abs(sweep.tracks[0].strides[0]) < std::abs(along);
  const int64_t most = std::max<int64_t>((1 << 17) / length, abreast ? 512 : 1);
  platform::parallel_for(job.threads(), sweep.count_pieces(most), [&](int64_t index) {
    const Sweep piece = sweep.piece(most, index);
    dispatch(firsts.type, [&]<class T>(T) {
      constexpr int64_t size = sizeof(T);
      for (int64_t k = 0; k < piece.count_matrices(); ++k) {
        const Matrix from = piece.matrix(0, firsts.type, k);
        const Matrix to = piece.matrix(1, norms.type, k);
        for (int64_t j = 0; j < from.columns; ++j) {
          for (int64_t i = 0; i < from.rows; i += Lines<T>::most) {
            const int64_t count = std::min(Lines<T>::most, from.rows - i);
            write_norms<T>({from.as<T>(i, j), length, along / size, count, from.row_stride / size},
                           p, to.block(i, j, count, 1));
          }
        }
      }
    });
  });
}

void fold_on_cpu(Job& job, const Array& x, int axis, int64_t most, double p, const Array& norms) {
  const int64_t whole = x.shape[axis] / most;
  const int64_t rest = x.shape[axis] % most;
  const int64_t along = x.strides[axis];
  if (whole > 0) {
    Array firsts = part_of(x, axis, 0, whole);
    firsts.strides[axis] *= most;
    fold_lines(job, firsts, most, along, p, part_of(norms, axis, 0, whole));
  }
  if (rest > 0) {
    fold_lines(job, part_of(x, axis, whole * most, 1), rest, along, p,
               part_of(norms, axis, whole, 1));
  }
}

// ---- On a GPU, a part has an entry from each of a few slices, and a formula combines them ----

// Of the slices x0, x1 and so on. A slice's first s0, s1... entries are also in earlier ones.
std::string formula_for(Type type, int axis, int64_t slices, double p) {
  const auto joined = [&](const char* before, const char* after, const char* between) {
    std::string all;
    for (int64_t k = 0; k < slices; ++k) all += text(k > 0 ? between : "", before, "t", k, after);
    return all;
  };
  std::string words = text("i = index(", axis, ");");
  for (int64_t k = 0; k < slices; ++k) {
    const std::string entry = text("where(i >= s", k, ", x", k, p < 0 ? ", inf)" : ", 0)");
    words += p == 0 ? text("t", k, " = float64(", entry, " != 0);")
                    : text("t", k, " = abs(", name_of(double_of(type)), "(", entry, "));");
  }
  if (p == 0 || p == 1) return words + joined("", "", " + ");
  words += "m = t0;";
  for (int64_t k = 1; k < slices; ++k)
    words += text(p < 0 ? "m = min" : "m = max", "(m, t", k, ");");
  if (std::isinf(p)) return words + "m";
  if (p == 2) {
    return text(words, "u = where(m > 1e140, 2.0**-600, where(m < 1e-140, 2.0**600, 1.0));",
                "sqrt(", joined("square(u*", ")", " + "), ")/u");
  }
  words += std::abs(p) > most_unscaled_p ? "u = where(isfinite(m) and m > 0, m, 1);" : "u = 1;";
  return text(words, "u*(", joined("(", "/u)**p", " + "), ")**(1/p)");
}

void fold_on_gpu(Job& job, const Array& x, int axis, int64_t slices, double p, const Array& norms) {
  const int64_t length = norms.shape[axis];
  std::vector<std::string> names(2 * slices);
  std::vector<int64_t> repeated(slices);
  std::vector<formula::Argument> arguments{{{"p", reinterpret_cast<std::byte*>(&p)}}};
  for (int64_t k = 0; k < slices; ++k) {
    const int64_t first = std::min(k * length, x.shape[axis] - length);
    repeated[k] = k * length - first;
    arguments.push_back({part_of(x, axis, first, length)});
    arguments.back().name = (names[2 * k] = text("x", k)).c_str();
    arguments.push_back({{(names[2 * k + 1] = text("s", k)).c_str(),
                          reinterpret_cast<std::byte*>(&repeated[k]), Type::int64}});
  }
  const formula::Argument result{norms};
  const formula::Bound bound = formula::Bound::of(
      formula::parse(formula_for(x.type, axis, slices, p), arguments, &result, 0), arguments,
      &result, 0);
  FormulaRun(job, bound).run(bound);
}

// With as few axes after the first `kept` as hold those entries, but one at least.
Array merged(const Array& x, int kept) {
  Array result = x;
  result.rank = kept;
  const auto order = x.axes_by_speed();
  for (const int axis : std::span(order).first(x.rank)) {
    if (axis < kept || x.shape[axis] == 1) continue;
    const int last = result.rank - 1;
    if (last >= kept && x.strides[axis] == result.strides[last] * result.shape[last]) {
      result.shape[last] *= x.shape[axis];
    } else {
      result.shape[result.rank] = x.shape[axis];
      result.strides[result.rank++] = x.strides[axis];
    }
  }
  if (result.rank == kept) {
    result.shape[kept] = 1;
    result.strides[result.rank++] = 0;
  }
  return result;
}

void fill_with(Job& job, double value, const Array& result) {
  auto single = static_cast<float>(value);
  void* const data = is_double(result.type) ? static_cast<void*>(&value) : &single;
  const Array source{.data = static_cast<std::byte*>(data),
                     .type = result.type,
                     .rank = result.rank,
                     .shape = result.shape};
  transfer(job, source, result);
  job.finish();
}

// So few bytes reach the host sooner than one formula is read and launched.
bool is_worth_fetching(const Job& job, const Array& x) {
  return !job.on_cpu() && x.bytes() <= (32 << 10);
}

void finish_on_host(Job& job, const Array& x, double p, const Array& result) {
  const Array near = working_copy(job, x, on_host);
  const Array norms = room_like(job, result, on_host);
  Job host(job.task(), on_host);
  vector_norms(host, near, p, norms);
  transfer(job, norms, result);
}

}  // namespace

void vector_norms(Job& job, const Array& x, double p, const Array& result) {
  if (x.count() == 0) return fill_with(job, p < 0 ? HUGE_VAL : 0, result);
  if (is_worth_fetching(job, x)) return finish_on_host(job, x, p, result);
  const int kept = result.rank;
  const Array last = is_within_reach(job, result) && !may_overlap(result, x)
                         ? result
                         : room_like(job, result, job.gpu());
  for (Array rest = merged(within_reach(job, x), kept);; p = p == 0 ? 1 : p) {
    job.progress().report(0);
    if (is_worth_fetching(job, rest)) return finish_on_host(job, rest, p, result);
    const auto lengths = std::span(rest.shape).subspan(kept, rest.rank - kept);
    const auto longest = std::ranges::max_element(lengths);
    const int axis = kept + static_cast<int>(longest - lengths.begin());
    const int64_t most = job.on_cpu() ? 4096 : *longest <= 4 ? 4 : 16;
    Array norms = part_of(rest, axis, 0, divide_up(*longest, most));
    const bool is_last = norms.count() == result.count();
    if (is_last) {
      norms.data = last.data;
      norms.type = last.type;
      norms.strides = {};
      std::copy_n(last.strides.begin(), kept, norms.strides.begin());
    } else {
      norms.type = Type::float64;
      norms = norms.packed_at(job.allocate(norms.bytes()).get());
    }
    job.before_writing(norms.extent());
    (job.on_cpu() ? fold_on_cpu : fold_on_gpu)(job, rest, axis, most, p, norms);
    if (is_last) break;
    rest = norms;
  }
  transfer(job, last, result);
}

}  // namespace towline

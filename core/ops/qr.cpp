#include "capi/src/boundary.hpp"
#include "core/frame/small_batch.hpp"
#include "core/linalg/orthogonal.hpp"
#include "core/linalg/scaling.hpp"

using namespace towline;

namespace {

void qr(Call& call, const Array& a, const Optional& q, const Array& r) {
  const Sizes size = Sizes::of(a);
  const bool complete = r.rank >= 2 && r.shape[r.rank - 2] == size.rows;
  const int64_t inner = complete ? size.rows : size.least();
  Operation operation(call, "qr");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(r, a.type, {inner, size.columns});
  operation.writes(q, a.type, {size.rows, inner});
  const auto each = [&](Job& job, const Piece& at) {
    // q takes the reflectors' place.
    const Matrix work = job.matrix(a.type, size.rows, std::max(size.columns, q ? inner : 0)).view;
    const Matrix copy = work.column_range(0, size.columns);
    load(job, place_of(at[a]), copy);
    const std::vector<double> units = scale_each_column(job, copy);
    const Reflectors reflectors(job, copy);
    const Matrix triangle = reflectors.triangle(inner);
    scale_rows(job, triangle.transposed(), units);
    if (q) {
      const Matrix basis = work.column_range(0, inner);
      if (copy.empty()) {
        job.queue().set_identity(basis);
      } else {
        job.queue().decompositions().form_q(basis, reflectors.tau(), lender_of(job));
      }
      store(job, basis, at[*q]);
    }
    store(job, triangle, at[r]);
  };
  const SmallBatch small(operation, "batched qr", {SmallWork::qr}, {a}, {q, r});
  operation.run(size.reach(Crossovers::vectors) || small.gains_from_gpu(),
                {each, {}, small.batch()});
}

void qr_reflectors(Call& call, const Array& a, const Array& reflectors, const Array& tau) {
  const Sizes size = Sizes::of(a);
  Operation operation(call, "qr");
  operation.refuses_assumptions();
  operation.reads(a);
  operation.writes(reflectors, a.type, {size.rows, size.columns});
  operation.writes(tau, a.type, {size.least()});
  const auto each = [&](Job& job, const Piece& at) {
    const Matrix work = load(job, place_of(at[a])).view;
    const std::vector<double> units = scale_each_column(job, work);
    const Reflectors made(job, work);
    if (!units.empty()) {
      rescale(job, work, [&](int64_t i, int64_t j) { return i <= j ? std::ilogb(units[j]) : 0; });
    }
    store(job, work, at[reflectors]);
    store(job, made.tau(), at[tau]);
  };
  const SmallBatch small(operation, "batched qr", {SmallWork::qr}, {a},
                         {{{}, {}, reflectors, tau}});
  operation.run(size.reach(Crossovers::vectors) || small.gains_from_gpu(),
                {each, {}, small.batch()});
}

}  // namespace

tow_status tow_qr(tow_context context, const tow_array* a, const tow_array* q, const tow_array* r,
                  const tow_options* options) {
  return guarded_call("qr", context, options, [&](Call& call) {
    qr(call, read_array(a, "a"), read_optional(q, "q"), read_array(r, "r"));
  });
}

tow_status tow_qr_reflectors(tow_context context, const tow_array* a, const tow_array* reflectors,
                             const tow_array* tau, const tow_options* options) {
  return guarded_call("qr_reflectors", context, options, [&](Call& call) {
    qr_reflectors(call, read_array(a, "a"), read_array(reflectors, "reflectors"),
                  read_array(tau, "tau"));
  });
}

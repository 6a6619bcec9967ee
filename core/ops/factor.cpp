// Factors that are kept for later calls.
#include "capi/src/boundary.hpp"
#include "core/compressed/saved.hpp"
#include "core/frame/factorization.hpp"
#include "core/frame/small_batch.hpp"
#include "core/frame/systems.hpp"
#include "core/linalg/determinant.hpp"
#include "core/transfer/triangles.hpp"

using namespace towline;

namespace {

uintptr_t keep(const std::shared_ptr<Factorization>& made, const FactorPlan& plan) {
  if (plan.cholesky) made->cholesky = plan.half;
  return factorizations().add(made);
}

uintptr_t factor(Call& call, const Array& a) {
  refuse_tolerance(call);
  Sizes::of_square(a);
  FactorPlan plan = plan_of(call);
  plan.mixed = call.precision == TOW_PRECISION_MIXED && is_double(a.type);
  Operation operation(call, plan.cholesky ? "cholesky" : "lu");
  operation.reads(a);
  bool expendable = false;
  const auto make = [&](Job& job, const Piece& at) {
    return KeptFactors{
        std::make_unique<StoredFactors>(job, Source{place_of(at[a]), {}, expendable}, plan)};
  };
  auto made = Factorization::packed_of(call, operation, {a, plan}, make);
  if (!made) {
    // Borrowed factors outlive the call, so the gaps of a strided matrix must not be in question.
    expendable = a.last(2).extent().bytes() == a.last(2).bytes() && operation.may_overwrite_a();
    made = Factorization::of(call, operation, a, make);
  }
  made->takes_tolerance = false;
  return keep(made, plan);
}

uintptr_t factor(Call& call, const OperatorArgument& a) {
  require_tolerance_to_compress(call);
  Sizes::of_square(a.array());
  FactorPlan plan = plan_of(call);
  plan.mixed = call.precision == TOW_PRECISION_MIXED && is_double(a->type);
  Operation operation(call, plan.cholesky ? "cholesky" : "lu");
  operation.reads(a.array());
  const auto made = Factorization::of(call, operation, a.array(), [&](Job& job, const Piece&) {
    KeptFactors member;
    const auto compressed = [&](Job& own, const CompressionPlan& how, bool has_other_way) {
      const Matrix no_columns = Matrix::column_major(nullptr, a->type, a->rows, 0);
      member.compressed =
          std::make_unique<CompressedSolver>(own, *a.held(), how, no_columns, has_other_way);
      if (call.check) judge(own, member.compressed->current(own));
    };
    by_best_method(job, call, a, compressed, [&] {
      member.factors = std::make_unique<StoredFactors>(job, a.source(), plan);
    });
    return member;
  });
  if (made->compressed() == nullptr) {
    made->entries = a.held();
    made->residual = {call.tolerance, made->entries.get(), mirror_of(call)};
  }
  return keep(made, plan);
}

void require_no_pivots(const Optional& pivots) {
  if (pivots) fail(TOW_ERROR_ARGUMENT, "pivots must be null, since a Cholesky factor has none");
}

// From factors in LAPACK's layout. Without pivots they are a Cholesky factor.
uintptr_t import_from(Call& call, const Array& factors, const Optional& pivots) {
  const int64_t n = Sizes::of_square(factors).rows;
  FactorPlan plan{{}, call.half(Half::upper), !pivots, call.check};
  plan.lasting = true;
  if (!pivots) plan.symmetry = Symmetry::hermitian;
  Operation operation(call, pivots ? "lu" : "cholesky");
  operation.reads(factors);
  if (pivots) {
    declare_pivots(operation, *pivots, n);
    if (call.assume_a == TOW_ASSUME_POSITIVE_DEFINITE) require_no_pivots(pivots);
  }
  const auto make = [&](Job& job, const Piece& at) {
    auto rows = pivots ? load_pivots(job, at[*pivots]) : std::vector<int32_t>{};
    return KeptFactors{std::make_unique<StoredFactors>(
        job, import_factors(job, place_of(at[factors]), std::move(rows), plan), call.check)};
  };
  const auto packed = Factorization::packed_of(
      call, operation, {factors, plan, true, pivots ? &*pivots : nullptr}, make);
  return keep(packed ? packed : Factorization::of(call, operation, factors, make), plan);
}

uintptr_t load(Call& call, std::span<const std::byte> saved) {
  call.status.reset();  // no member fails
  const int64_t n = order_of_saved(saved);
  const Array a{.name = "a", .rank = 2, .read_only = true, .shape = {n, n}};
  Operation operation(call, "compressed lu");
  operation.reads(a);
  const auto made = Factorization::of(call, operation, a, [&](Job& job, const Piece&) {
    return KeptFactors{.compressed = load_compressed(job, saved)};
  });
  made->places.type = made->compressed()->current()->type;
  return keep(made, {});
}

int64_t save(Call& call, const Factorization& made, std::byte* data, int64_t capacity) {
  if (made.compressed() == nullptr) {
    fail(TOW_ERROR_UNSUPPORTED, "the factors are dense, so tow_factorization_export stores them");
  }
  call.status.reset();
  Operation operation = made.operation(call);
  int64_t bytes = 0;
  made.run(call, operation, {[&](Job& job, const Piece&) {
             job.outcome().method = "copy";
             bytes = save_compressed(job, *made.compressed(), data, capacity);
           }});
  return bytes;
}

tow_factorization_info describe(const Factorization& made) {
  tow_factorization_info info{
      .size = 0,
      .method = made.compressed() != nullptr ? TOW_METHOD_COMPRESSED : TOW_METHOD_DENSE,
      .dtype = static_cast<tow_dtype>(made.a().type),
      .reserved = 0,
      .order = made.order,
      .bytes = made.packed ? made.packed->bytes() : 0};
  for (const KeptFactors& member : made.members) info.bytes += member.bytes();
  return info;
}

// The way to solve with packed factors, if they are.
std::optional<SmallBatch> substitution(const Factorization& made, const Operation& operation,
                                       Transpose op, const Array& b, const Array& x) {
  // With no column to spoil, it would not notice a member that has no factors.
  if (!made.packed || x.count() == 0) return std::nullopt;
  return SmallBatch(operation, made.packed->method(), made.packed->substitution(op),
                    {made.a(), b, made.packed->pivots()}, {x});
}

void solve(Call& call, const Factorization& made, Transpose op, const Array& b, const Array& x) {
  made.require_apart(x);
  Operation operation = made.operation(call);
  declare_sides(operation, made.a(), b, x);
  if (!made.takes_tolerance) refuse_tolerance(call);
  if (CompressedSolver* const solver = made.compressed()) {
    return made.run(call, operation, {[&](Job& job, const Piece& at) {
                      const RightHandSides sides(job, at[b], call.check, false);
                      solver->solve(job, op, accuracy_of(call), sides.columns());
                      deliver_solution(job, call.check, solver->current(job), sides, at[x]);
                    }});
  }
  DenseResidual residual = made.residual;
  if (call.tolerance > 0) residual.tolerance = call.tolerance;
  const auto each = [&](Job& job, const Piece& at) {
    made.use(job, at, [&](Job& own, StoredFactors& factors) {
      factors.solve(own, call.check, op, at[b], at[x], residual);
    });
  };
  const auto together = [&](Job& job, const Piece& piece) {
    const auto solve_all = [&](Job& own, StoredFactors& factors) {
      factors.solve_together(own, call.check, op, piece, b, x);
      own.outcome().warning = TOW_OK;  // each member has had its own
    };
    piece.attempt(job, [&] { made.use(job, piece, solve_all); });
  };
  if (residual.tolerance > 0) return made.run(call, operation, {each});
  const std::optional<SmallBatch> small = substitution(made, operation, op, b, x);
  const int64_t least = small ? worth_sharing(made.order, operation.shape().count()) : 2;
  made.run(call, operation,
           {each, {}, small ? small->batch() : std::nullopt, Sharing{made.a(), least, together}});
}

void estimate_rcond(Call& call, const Factorization& made, const Array& rcond) {
  call.status.reset();  // no member fails
  Operation operation = made.operation(call);
  require_real(rcond);
  operation.writes(rcond, rcond.type, {});
  const auto estimate = [&](Job& job, StoredFactors& stored) {
    auto factors = stored.current();
    if (std::isnan(factors->norm) && !factors->rough) {
      const auto measured = std::make_shared<Factors>(*factors);
      measured->norm = factors->estimated_norm(job);
      factors = measured;
    }
    RightHandSides probe(job, factors->type, factors->order, true);
    while (!probe.solve(*factors, Transpose::none, true)) factors = stored.in_full_precision(job);
  };
  made.run(call, operation, {[&](Job& job, const Piece& at) {
             made.visit(job, at, [&](const KeptFactors& member) {
               if (member.factors) member.use(job, estimate);
               if (member.compressed) member.compressed->estimate_rcond(job);
               store(job, {member.failure == TOW_OK ? job.outcome().rcond : member.instead(0)}, 1,
                     at[rcond]);
             });
           }});
}

void slogdet(Call& call, const Factorization& made, const Array& sign, const Array& logabsdet) {
  made.require_dense(
      "are those of a matrix nearby, so they have no exact determinant; use the dense method");
  call.status.reset();  // no member fails
  Operation operation = made.operation(call);
  operation.writes(sign, made.a().type, {});
  require_real(logabsdet);
  operation.writes(logabsdet, logabsdet.type, {});
  made.run(
      call, operation, {[&](Job& job, const Piece& at) {
        made.visit(job, at, [&](const KeptFactors& member) {
          std::optional<Determinant> found;
          if (member.factors) {
            member.use(job, [&](Job& own, StoredFactors& stored) {
              const auto full = stored.in_full_precision(own);  // a determinant cannot be refined
              found.emplace(full->type, full->pivots, full->lu.pivots, 0, full->exponents);
            });
          }
          send_numbers(job, {found ? found->sign() : member.instead(0)}, place_of(at[sign]));
          store(job, {found ? found->logarithm() : member.instead(-HUGE_VAL)}, 1, at[logabsdet]);
        });
      }});
}

void invert(Call& call, const Factorization& made, const Array& inverse) {
  made.require_dense("give no inverse, which is dense; solve for the columns of it that you need");
  Operation operation = made.operation(call);
  const Identity identity(call, made.a().type, made.packed ? made.order : 0);
  if (made.packed) operation.reads(identity.array());
  operation.writes(inverse, made.a().type, {made.order, made.order});
  made.require_apart(inverse);
  const auto each = [&](Job& job, const Piece& at) {
    made.use(job, at, [&](Job& own, StoredFactors& stored) {
      deliver_inverse(own, call.check, *stored.in_full_precision(own), at[inverse]);
    });
  };
  const std::optional<SmallBatch> small =
      substitution(made, operation, Transpose::none, identity.array(), inverse);
  made.run(call, operation, {each, {}, small ? small->batch() : std::nullopt});
}

// In LAPACK's layout.
void export_to(Call& call, const Factorization& made, const Array& factors,
               const Optional& pivots) {
  made.require_dense("have no LAPACK layout; tow_factorization_save stores them");
  Operation operation = made.operation(call);
  operation.writes(factors, made.a().type, {made.order, made.order});
  made.require_apart(factors);
  if (made.cholesky) {
    require_no_pivots(pivots);
    operation.keeps_other_triangle(factors, *made.cholesky);
  } else {
    if (!pivots) fail(TOW_ERROR_ARGUMENT, "pivots is null, but the factors are LU's");
    require_pivot_type(*pivots);
    operation.writes(*pivots, pivots->type, {made.order});
    made.require_apart(*pivots);
  }
  const auto each = [&](Job& job, const Piece& at) {
    made.use(job, at, [&](Job& own, StoredFactors& stored) {
      const auto full = stored.in_full_precision(own);
      const Matrix held = full->unscaled(own);
      if (const std::optional<Half> half = made.cholesky) {
        return store_lower(own, as_lower(held, *half), as_lower(place_of(at[factors]), *half),
                           call.other_triangle);
      }
      store_pivots(own, full->lu.pivots, 0, place_of(at[*pivots]));
      store(own, held, at[factors]);
    });
  };
  const auto together = [&](Job& job, const Piece& piece) {
    piece.deliver_listed(
        job, made.packed->members_with_objects(piece), [&](int64_t begin, int64_t end) {
          const Piece part = piece.range(begin, end);
          if (const std::optional<Half> half = made.cholesky) {
            return unpack(job, as_lower(part.all(made.a()).stack(), *half), part.all(factors),
                          *half, call.other_triangle);
          }
          const Array lu = part.all(made.a());
          if (lu.last(2).matrix().runs_down_columns() ==
              factors.last(2).matrix().runs_down_columns()) {
            transfer(job, lu, part.all(factors));
          } else {
            unpack(job, lu.stack(), part.all(factors), Half::lower, UpperHalf::copied);
          }
          const Placed kept = part.columns(*made.packed->pivots());
          if (pivots->type == Type::int32 && call.index_base == 0) {
            transfer(job, kept, part.columns(*pivots));
            return;
          }
          std::vector<int32_t> rows(made.order * part.count());
          transfer(job, kept,
                   {Matrix::column_major(rows.data(), Type::int32, made.order, part.count())});
          store_pivots(job, rows, 0, part.columns(*pivots));
        });
  };
  const auto no_workspace = [](const Device&) -> int64_t { return 0; };
  Routes routes{each};
  if (made.packed) routes.batch = Batch{"copy", together, no_workspace};
  made.run(call, operation, routes);
}

// Each use runs in the context that made the factorization.
tow_status with(tow_factorization handle, const char* name, const tow_options* options,
                FunctionRef<void(Call&, const Factorization&)> body) {
  return guarded_call(name, Reported::yes, options, [&](Call& call) {
    const auto made = factorizations().get(number_of(handle));
    call.context = made->context;
    body(call, *made);
  });
}

}  // namespace

tow_status tow_factor(tow_context context, const tow_array* a, tow_factorization* factorization,
                      const tow_options* options) {
  if (factorization != nullptr) *factorization = nullptr;
  return guarded_call("factor", context, options, [&](Call& call) {
    tow_factorization& result = required(factorization, "factorization");
    result = handle_of<tow_factorization>(factor(call, read_array(a, "a")));
  });
}

tow_status tow_operator_factor(tow_context context, tow_operator a,
                               tow_factorization* factorization, const tow_options* options) {
  if (factorization != nullptr) *factorization = nullptr;
  return guarded_call("factor", context, options, [&](Call& call) {
    tow_factorization& result = required(factorization, "factorization");
    result = handle_of<tow_factorization>(factor(call, OperatorArgument(a)));
  });
}

tow_status tow_factorization_import(tow_context context, const tow_array* factors,
                                    const tow_array* pivots, tow_factorization* factorization,
                                    const tow_options* options) {
  if (factorization != nullptr) *factorization = nullptr;
  return guarded_call("factorization_import", context, options, [&](Call& call) {
    tow_factorization& result = required(factorization, "factorization");
    result = handle_of<tow_factorization>(
        import_from(call, read_array(factors, "factors"), read_optional(pivots, "pivots")));
  });
}

tow_status tow_factorization_solve(tow_factorization factorization, tow_transpose transpose,
                                   const tow_array* b, const tow_array* x,
                                   const tow_options* options) {
  return with(factorization, "factorization_solve", options, [&](Call& call, auto& made) {
    solve(call, made, read_transpose(transpose, "transpose"), read_array(b, "b"),
          read_array(x, "x"));
  });
}

tow_status tow_factorization_rcond(tow_factorization factorization, const tow_array* rcond,
                                   const tow_options* options) {
  return with(factorization, "factorization_rcond", options, [&](Call& call, auto& made) {
    estimate_rcond(call, made, read_array(rcond, "rcond"));
  });
}

tow_status tow_factorization_slogdet(tow_factorization factorization, const tow_array* sign,
                                     const tow_array* logabsdet, const tow_options* options) {
  return with(factorization, "factorization_slogdet", options, [&](Call& call, auto& made) {
    slogdet(call, made, read_array(sign, "sign"), read_array(logabsdet, "logabsdet"));
  });
}

tow_status tow_factorization_inv(tow_factorization factorization, const tow_array* inverse,
                                 const tow_options* options) {
  return with(factorization, "factorization_inv", options,
              [&](Call& call, auto& made) { invert(call, made, read_array(inverse, "inverse")); });
}

tow_status tow_factorization_export(tow_factorization factorization, const tow_array* factors,
                                    const tow_array* pivots, const tow_options* options) {
  return with(factorization, "factorization_export", options, [&](Call& call, auto& made) {
    export_to(call, made, read_array(factors, "factors"), read_optional(pivots, "pivots"));
  });
}

tow_status tow_factorization_describe(tow_factorization factorization,
                                      tow_factorization_info* info) {
  return guarded("factorization_describe", [&] {
    write_sized(describe(*factorizations().get(number_of(factorization))), info, "info");
  });
}

tow_status tow_factorization_save(tow_factorization factorization, void* data, int64_t capacity,
                                  int64_t* bytes, const tow_options* options) {
  return with(factorization, "factorization_save", options, [&](Call& call, auto& made) {
    int64_t& result = required(bytes, "bytes");
    result = save(call, made, static_cast<std::byte*>(data), capacity);
  });
}

tow_status tow_factorization_load(tow_context context, const void* saved, int64_t bytes,
                                  tow_factorization* factorization, const tow_options* options) {
  if (factorization != nullptr) *factorization = nullptr;
  return guarded_call("factorization_load", context, options, [&](Call& call) {
    tow_factorization& result = required(factorization, "factorization");
    require_range(bytes, 0, INT64_MAX, "bytes");
    const std::byte* const first =
        bytes > 0 ? &required(static_cast<const std::byte*>(saved), "saved") : nullptr;
    result = handle_of<tow_factorization>(load(call, {first, static_cast<size_t>(bytes)}));
  });
}

tow_status tow_factorization_release(tow_factorization factorization) {
  return guarded("factorization_release", [&] {
    if (factorization != nullptr) factorizations().remove(number_of(factorization));
  });
}

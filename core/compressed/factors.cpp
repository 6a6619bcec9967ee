#include "core/compressed/factors.hpp"

#include "core/backend/tuning.hpp"
#include "core/compressed/copying.hpp"
#include "core/compressed/elimination.hpp"
#include "core/compressed/entries.hpp"
#include "core/linalg/scaling.hpp"

namespace towline {
namespace {

// The diagonal tiles take memory as n times this does, and the others nearly as its reciprocal. The
// largest leaves room for equal points within twice the widest panel.
int64_t tile_for(const Job& job, Type type, int64_t n) {
  if (tuning.tile > 0) return tuning.tile;
  const int64_t balanced =
      power_of_two_within(static_cast<int64_t>(std::sqrt(job.on_cpu() ? 32 * n : 72 * n)));
  int64_t tile =
      std::min<int64_t>({balanced, 3840, power_of_two_within(std::max<int64_t>(n / 4, 64))});
  // The work should be a small part of the memory.
  const auto least_bytes = [&] { return 24 * tile * tile * size_of(double_of(type)); };
  while (tile > 64 && job.room(least_bytes()) < least_bytes()) tile /= 2;
  return tile;
}

// Each step of refinement works out every entry of a formula again, which makes a tight cut pay
// for one that is dear.
double tightness_for(const CompressedFactors& factors) {
  constexpr double dear = 100;  // nanoseconds on a core
  constexpr std::array<double, CompressionPlan::last_level + 1> tightenings{1, 1e-2, 1e-5};
  const auto [tolerance, check] = factors.plan.accuracy;
  const bool is_dear = !factors.copy && factors.a->formula.value().cost() > dear;
  const double usual = is_dear ? 2e-3 : 6e-3;
  return (check == TOW_CHECK_NONE ? std::min(usual, tolerance / 16) : usual) *
         tightenings.at(factors.plan.level);
}

void prepare(Job& job, CompressedFactors& factors) {
  const Operator& a = *factors.a;
  const CompressionPlan& plan = factors.plan;
  // A GPU works out all of a formula sooner than the host samples it.
  const bool sampled = plan.accuracy.check == TOW_CHECK_SAMPLED && (!a.formula || job.on_cpu());
  Ordering ordering =
      Ordering::of(a, tile_for(job, factors.type, a.rows), sampled ? leaf_for_sampling : a.rows);
  if (a.formula && !sampled) {
    factors.layout = std::make_shared<const Layout>(
        Layout::of(job, a, factors.type, plan.mirror.has_value(), std::move(ordering),
                   [](const Region&, Matrix) {}));
    return;
  }
  constexpr double tightening = 30;
  auto [layout, copy] = copy_compressed(
      job, a, ordering,
      {factors.type, plan.accuracy.tolerance / std::pow(tightening, plan.copy_level), sampled,
       plan.symmetry(), plan.may_give_up});
  factors.layout = std::make_shared<const Layout>(std::move(layout));
  factors.copy = std::make_shared<const BlockMatrix>(std::move(copy));
}

TileLu eliminate(Job& job, const CompressedFactors& factors, Type type) {
  const Layout& layout = *factors.layout;
  std::optional<Entries> entries;
  if (!factors.copy) entries.emplace(job, *factors.a, layout.ordering, layout.scaling);
  const auto fill = [&](const Region& region, Matrix block) {
    entries ? entries->fill(region, block) : factors.copy->fill(job.queue(), region, block);
  };
  const auto blame = [&](const Region& region, std::span<const ColumnSize> sizes) {
    if (entries) entries->blame(region, sizes, factors.type);
  };
  // The size of what is beside a singular tile is not known, so each try has another shift.
  constexpr std::array<float, CompressionPlan::last_level + 1> shifts{1e-6F, 1e-2F, 1e-4F};
  const double tightness = tightness_for(factors);
  const bool refined = factors.plan.accuracy.check != TOW_CHECK_NONE && factors.plan.level == 0;
  TileLu lu = eliminate_in_tiles(
      job, layout.ordering,
      {type, tightness, refined ? 1e-2 : tightness, shifts.at(factors.plan.level),
       factors.plan.symmetry(), factors.plan.may_give_up && !factors.copy, fill, blame});
  if (entries) entries->check();
  return lu;
}

// In a job of its own, whose working memory goes back at once.
template <class Work>
void in_stage(Job& job, double from, double to, const Work& work) {
  job.finish();
  const Progress::Stage stage(job.progress(), from, to);
  Job own(job.task(), job.state());
  work(own);
  own.finish();
}

}  // namespace

CompressedFactors::CompressedFactors(Job& job, std::shared_ptr<const Operator> entries,
                                     Type element, const CompressionPlan& wanted,
                                     const CompressedFactors* earlier)
    : a(std::move(entries)), plan(wanted) {
  type = element;
  const double first_share =
      a && a->formula && plan.accuracy.check != TOW_CHECK_SAMPLED ? 0.03 : 0.8;
  if (earlier != nullptr && earlier->plan.copy_level == plan.copy_level &&
      earlier->plan.accuracy.tolerance == plan.accuracy.tolerance) {
    layout = earlier->layout;
    copy = earlier->copy;
  } else {
    in_stage(job, 0, first_share, [&](Job& own) { prepare(own, *this); });
  }
  order = std::ssize(layout->ordering.unknowns);
  norm = layout->norm;
  const auto eliminate_in = [&](Type working) {
    in_stage(job, first_share, 1, [&](Job& own) {
      lu = std::make_shared<const TileLu>(eliminate(own, *this, working));
    });
  };
  try {
    eliminate_in(plan.level < CompressionPlan::last_level ? single_of(type) : double_of(type));
  } catch (const NeedsDouble&) {
    eliminate_in(double_of(type));
  }
  if (plan.accuracy.check == TOW_CHECK_NONE) copy.reset();
  free_kept_memory(job, bytes() / 32);
}

System::Inverse CompressedFactors::inverse(Job& job, int64_t most_columns) const {
  const auto solver = std::make_shared<TileSolver>(job, *lu, layout->ordering, most_columns);
  const Matrix room = job.matrix(type, order, most_columns).view;
  const std::array translators{Translator(job, *layout, Transpose::none),
                               Translator(job, *layout, Transpose::plain)};
  return [=](Transpose op, Matrix x) {
    const Translator& translator = translators[op == Transpose::none ? 0 : 1];
    const Matrix own = room.column_range(0, x.columns);
    translator.to_layout(x, own);
    translator.scale_equations(own);
    (*solver)(op, own);
    translator.scale_unknowns(own);
    translator.to_caller(own, x);
  };
}

void CompressedFactors::multiply(Job& job, Transpose op, Matrix x, Matrix y,
                                 Matrix /*bound*/) const {
  multiply_exactly(job, *a, op, x, y);
}

int64_t CompressedFactors::bytes() const {
  return lu->store.bytes() + (copy ? copy->store.bytes() : 0);
}

std::string CompressedFactors::describe(const Job& job) const {
  const int64_t spilt =
      job.on_cpu() ? 0 : lu->store.bytes_on_host() + (copy ? copy->store.bytes_on_host() : 0);
  return text("the factors are in ", is_double(lu->type) ? "double" : "single",
              " precision, and take ", bytes(), " bytes",
              spilt > 0 ? text(", of which ", spilt, " are in host memory") : "");
}

Translator::Translator(Job& job, const Layout& layout, Transpose op)
    : job_(job),
      equations_(copy_on_device(job, layout.scaling.of_equations(op))),
      unknowns_(copy_on_device(job, layout.scaling.of_unknowns(op))) {
  const std::vector<int64_t>& unknowns = layout.ordering.unknowns;
  std::vector<int32_t> orders(2 * unknowns.size());
  for (size_t i = 0; i < unknowns.size(); ++i) {
    orders[i] = static_cast<int32_t>(unknowns[i]);
    orders[unknowns.size() + unknowns[i]] = static_cast<int32_t>(i);
  }
  orders_ = copy_on_device(job, orders);
}

void Translator::to_layout(Matrix given, Matrix result) const {
  job_.queue().gather_rows(given, orders_, result);
}

void Translator::to_caller(Matrix given, Matrix result) const {
  job_.queue().gather_rows(given, orders_ + given.rows, result);
}

}  // namespace towline

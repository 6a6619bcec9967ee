#include "core/formula/bound.hpp"

#include <algorithm>

namespace towline::formula {
namespace {

using Role = Slot::Role;

// The rank that arrays which line up at their first axes are brought to. Tables have no say in it.
int common_rank(const Program& program, std::span<const Argument> arguments, const Array* result) {
  if (result != nullptr) return result->rank;
  if (std::ranges::none_of(arguments, &Argument::first_axes)) return 0;
  std::vector<bool> counts(arguments.size(), true);
  for (const Role role : {Role::table, Role::read, Role::write}) {
    for (const Slot& slot : program.slots) {
      if (slot.role == role && slot.source >= 0) counts[slot.source] = role != Role::table;
    }
  }
  int rank = 0;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (counts[index]) rank = std::max(rank, arguments[index].rank);
  }
  return rank;
}

void line_up_first_axes(Array& array, int rank) {
  for (; array.rank > 0 && array.rank < rank; ++array.rank) {
    array.shape[array.rank] = 1;
    array.strides[array.rank] = 0;
  }
}

// Each one that comes with true must have the whole shape that they all broadcast to.
Array broadcast(std::span<const std::pair<const Array*, bool>> arrays) {
  Array shape;
  for (const auto& [array, whole] : arrays) shape.rank = std::max(shape.rank, array->rank);
  std::fill_n(shape.shape.begin(), shape.rank, 1);
  std::array<const Array*, TOW_MAX_RANK> decided_by{};
  for (const auto& each : arrays) {
    const Array& array = *each.first;
    for (int own = 0; own < array.rank; ++own) {
      const int axis = own + shape.rank - array.rank;
      if (array.shape[own] == 1 || array.shape[own] == shape.shape[axis]) continue;
      if (const Array* const other = decided_by[axis]) {
        fail(TOW_ERROR_SHAPE, array.name, " is ", array.describe_shape(), " and ", other->name,
             " is ", other->describe_shape(), ", which do not broadcast together");
      }
      shape.shape[axis] = array.shape[own];
      decided_by[axis] = &array;
    }
  }
  check_shape("the broadcast shape", Type::complex128, shape.rank, shape.shape.data());
  for (const auto& [array, whole] : arrays) {
    if (!whole || array->same_shape(shape)) continue;
    fail(TOW_ERROR_SHAPE, array->name, " is ", array->describe_shape(),
         ", but the formula's arrays broadcast to ", shape.describe_shape());
  }
  return shape;
}

}  // namespace

Bound Bound::of(Program program, std::span<const Argument> arguments, const Array* result,
                int index_base) {
  Bound bound{std::move(program), {}, {}, index_base};
  const int rank = common_rank(bound.program, arguments, result);
  std::vector<std::pair<const Array*, bool>> sized;
  sized.reserve(bound.program.slots.size());
  bound.arrays.reserve(bound.program.slots.size());
  for (Slot& slot : bound.program.slots) {
    if (slot.role == Role::index) continue;
    const bool is_result = slot.source == Slot::result;
    static constexpr Array absent;
    const Array* const given = is_result ? result : &arguments[slot.source];
    Array& array = bound.arrays.emplace_back(given != nullptr ? *given : absent);
    if (!is_result && slot.role != Role::table && arguments[slot.source].first_axes)
      line_up_first_axes(array, rank);
    slot.source = static_cast<int>(bound.arrays.size()) - 1;
    if (slot.role == Role::table || (is_result && result == nullptr)) continue;
    sized.emplace_back(&array, slot.role == Role::write);
  }
  for (const Argument& argument : arguments) {
    if (argument.shape_only && bound.program.has(Role::index)) sized.emplace_back(&argument, true);
  }
  bound.shape = broadcast(sized);
  // A table that is read earlier gets higher sites, since it may hold a later one's subscripts.
  int site = bound.count_sites();
  for (Slot& slot : bound.program.slots) {
    if (slot.role == Role::table) slot.site = site -= bound.array(slot).rank;
  }
  if (result == nullptr && bound.program.has_result) return bound;
  for (Slot& slot : bound.program.slots) {
    if (slot.role != Role::index) continue;
    const int axis = slot.source < 0 ? bound.shape.rank + slot.source : slot.source - index_base;
    if (axis < 0 || axis >= bound.shape.rank) {
      fail(TOW_ERROR_SHAPE, "index(", slot.source, ") names no axis: the arrays that the formula ",
           "reads and writes broadcast to ", bound.shape.describe_shape(),
           bound.program.has_result ? "; give the result's shape" : "");
    }
    slot.source = axis - bound.shape.rank;
  }
  return bound;
}

int Bound::count_sites() const {
  int sites = site_of_long_sums + 1;
  for (const Slot& slot : program.slots) {
    if (slot.role == Role::table) sites += array(slot).rank;
  }
  return sites;
}

int Bound::add(Role role, const Array& array, int step) {
  program.slots.push_back({role, array.type, static_cast<int>(arrays.size()), step});
  arrays.push_back(array);
  return static_cast<int>(program.slots.size() - 1);
}

std::vector<Track> Bound::tracks() const {
  std::vector<Track> tracks;
  tracks.reserve(program.slots.size());
  for (const Slot& slot : program.slots) {
    if (slot.role == Role::index) {
      tracks.emplace_back(Track{index_base}).strides[shape.rank + slot.source] = 1;
    } else {
      const bool moves = slot.role == Role::read || slot.role == Role::write;
      tracks.push_back(Track::of(array(slot), shape.rank, moves ? 0 : array(slot).rank));
    }
  }
  return tracks;
}

}  // namespace towline::formula

// Who runs a call: Towline, or the program's own library.
#pragma once

#include <array>
#include <functional>
#include <limits>
#include <optional>

#include "attempt.hpp"
#include "ledger.hpp"
#include "program.hpp"

namespace towline::lapack {

// The least of each measure from which a call gains from a GPU.
struct Threshold {
  int side;   // its smallest dimension
  int order;  // the cube root of its volume
};

// The four routines of one name.
struct Family {
  const char* name;                       // with ? for the type's letter
  double operations;                      // for each unit of a real call's volume
  std::array<const char*, 3> dimensions;  // their names; null beyond the last
  Threshold real;
  Threshold complex;
};

// How a library spells its routines.
struct Names {
  const char* prefix;
  const char* suffix;  // which marks 64-bit integers
  bool called_by_towline = false;
};

// A call that may be worth taking.
struct Request {
  std::array<int64_t, 3> dimensions;
  double volume;     // its work, such that square operands give the cube of their order
  int bad_argument;  // the position of the first, or 0
  Integers info;     // none in the BLAS
  std::function<int(Attempt&)> take;
  bool is_query = false;
};

class Routine {
 public:
  constexpr Routine(const Family& family, tow_dtype type, const Names& names)
      : family_(family), type_(type), names_(names) {}

  // `side` is the call's smallest dimension. `arguments` are those of the program's own routine,
  // and `describe` gives the Request for a type.
  template <class Describe, class... Arguments>
  void call(int64_t side, Describe describe, Arguments... arguments) {
    if (side >= passed_on_below_.load(std::memory_order_acquire)) [[unlikely]] {
      return consider(side, describe, arguments...);
    }
    reinterpret_cast<void (*)(Arguments...)>(own_.known())(arguments...);
  }

 private:
  // Out of line, so that a small call sets up nothing for it.
  template <class Describe, class... Arguments>
  [[gnu::noinline]] void consider(int64_t side, Describe describe, Arguments... arguments) {
    route(side, describe(type_),
          [&](void* own) { reinterpret_cast<void (*)(Arguments...)>(own)(arguments...); });
  }

  void route(int64_t side, const Request& request, const std::function<void(void*)>& pass_on);
  // These two give the reason, if the call was not run.
  std::optional<std::string> offer(const Request& request, Entry& entry) const;
  std::optional<std::string> run(const Request& request, Attempt attempt, const std::string& reason,
                                 Entry& entry) const;
  double seconds_on_cpu(const Request& request, int threads) const;
  void run_without_library(const Request& request, Entry& entry) const;

  std::string name() const;
  std::string symbol() const;
  std::string heading(const Request& request) const;

  const Family& family_;
  tow_dtype type_;
  const Names& names_;
  Symbol own_;
  // No call is below it until the program's routine has been found.
  std::atomic<int64_t> passed_on_below_{std::numeric_limits<int64_t>::min()};
};

}  // namespace towline::lapack

// What the tests of towline.hpp share.
#pragma once

#include <Eigen/Core>
#include <towline.hpp>
#include <vector>

#include "tests/support/cases.hpp"

namespace wrapped {

namespace tw = towline;
using Doubles = std::vector<double>;
using Catch::Contains;

inline constexpr double kM[2][2] = {{2, 1}, {0, 4}};
inline const Doubles kB{4, 8};
inline const Doubles kX{1, 2};

// Makes a device the default for the rest of a test.
struct On {
  explicit On(const char* device) : context(device) {}
  tw::Context context;
  tw::Context::Scope scope{context};
};

// |b - a x| / (|a| |x| sqrt(n) eps), which Towline keeps below 30.
template <class A, class B, class X>
double backward_error(const A& a, const B& b, const X& x) {
  const auto norm = [](const auto& matrix) { return matrix.cwiseAbs().colwise().sum().maxCoeff(); };
  const double epsilon = Eigen::NumTraits<typename A::RealScalar>::epsilon();
  return norm(b - a.lazyProduct(x)) / (norm(a) * norm(x) * std::sqrt(a.rows()) * epsilon);
}

}  // namespace wrapped

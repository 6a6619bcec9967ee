// Squares an array in place, and fills a matrix from a Green's function.
#include <complex>
#include <iostream>
#include <towline.hpp>
#include <vector>

int main() try {
  std::vector<std::complex<double>> z{{1, 1}, 2, {0, 3}};
  towline::evaluate("z = z**2", {{"z", z}});
  std::cout << z[0] << ' ' << z[1] << ' ' << z[2] << '\n';

  const int n = 1000;
  std::vector<double> x(n);
  towline::evaluate("x = index(0) / n", {{"x", x}, {"n", n}});
  const auto g = towline::evaluate<std::complex<double>>(
      "r = abs(x - xt); where(r > 0, exp(-1j*k*r)/r, 0)",
      {{"x", towline::View(x).reshaped({n, 1})}, {"xt", x}, {"k", 2.0}});
  std::cout << g.shape()[0] << " x " << g.shape()[1] << " on " << towline::last_report().device
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

#include <cstdio>
#include <towline.hpp>
#include <vector>

int main() try {
  const double a[2][2] = {{2, 1}, {0, 4}};
  const std::vector<double> x = towline::solve(a, std::vector<double>{4, 8});
  std::printf("%s %.1f %.1f\n", towline::version().c_str(), x[0], x[1]);
} catch (const std::exception& error) {
  std::puts(error.what());
}

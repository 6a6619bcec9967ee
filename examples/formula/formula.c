/* Squares an array in place, and then takes its moduli. */
#include <stdio.h>
#include <towline.h>

int main(void) {
  double z[3][2] = {{1, 1}, {2, 0}, {0, 3}};
  double sizes[3];
  const double k = 0.5;
  const tow_named_array names[] = {{"z", tow_vector(z, TOW_COMPLEX128, 3)},
                                   {"k", tow_scalar(&k, TOW_FLOAT64)}};
  const tow_array result = tow_vector(sizes, TOW_FLOAT64, 3);
  if (tow_evaluate(NULL, "z = z**2; k * abs(z)", 2, names, &result, NULL) < 0) {
    puts(tow_last_error());
    return 1;
  }
  printf("%g %g %g\n", sizes[0], sizes[1], sizes[2]);
  return 0;
}

#include <stdio.h>
#include <towline.h>

int main(void) {
  double m[] = {2, 1, 0, 4};
  double v[] = {4, 8};
  const tow_array a = tow_matrix(m, TOW_FLOAT64, 2, 2, TOW_ROW_MAJOR);
  const tow_array b = tow_vector(v, TOW_FLOAT64, 2);
  if (tow_solve(NULL, &a, &b, &b, NULL) != TOW_OK) puts(tow_last_error());
  printf("%s %.1f %.1f\n", tow_version(), v[0], v[1]);
  return 0;
}

/* The smallest Towline program: cc first_solve.c -ltowline */
#include <stdio.h>
#include <towline.h>

int main(void) {
  const double matrix[2][2] = {{2, 1}, {0, 4}};
  const double right_side[2] = {4, 8};
  double solution[2];

  const tow_array a = tow_matrix(matrix, TOW_FLOAT64, 2, 2, TOW_ROW_MAJOR);
  const tow_array b = tow_vector(right_side, TOW_FLOAT64, 2);
  const tow_array x = tow_vector(solution, TOW_FLOAT64, 2);
  if (tow_solve(NULL, &a, &b, &x, NULL) < 0) {
    puts(tow_last_error());
    return 1;
  }

  tow_report report = TOW_REPORT_INIT;
  tow_last_report(&report);
  printf("x = [%g, %g] on %s: %s\n", solution[0], solution[1], report.device, report.reason);
  return 0;
}

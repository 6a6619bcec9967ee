/* A program without a C library. Its exit status has the solution's two digits. */
#include <towline.h>

__declspec(dllimport) void ExitProcess(unsigned status);

void solve(void) {
  double m[] = {2, 1, 0, 4};
  double v[] = {4, 8};
  const tow_array a = tow_matrix(m, TOW_FLOAT64, 2, 2, TOW_ROW_MAJOR);
  const tow_array b = tow_vector(v, TOW_FLOAT64, 2);
  ExitProcess(tow_solve(0, &a, &b, &b, 0) == TOW_OK ? (unsigned)(10 * v[0] + v[1]) : 1);
}

/* A DLL that calls while the process ends, and prints what came of it on each device. */
#include <string.h>
#include <windows.h>

#include "towline.h"

static void solve_on(const char* device) {
  double two = 2;
  double value = 6;
  const tow_array a = tow_matrix(&two, TOW_FLOAT64, 1, 1, TOW_ROW_MAJOR);
  const tow_array x = tow_vector(&value, TOW_FLOAT64, 1);
  tow_options options = TOW_OPTIONS_INIT;
  options.device = device;
  const tow_status status = tow_solve(NULL, &a, &x, &x, &options);
  const char* verdict = "wrong\n";
  if (status == TOW_OK && value == 3) verdict = "solved\n";
  if (status == TOW_ERROR_DEVICE && strstr(tow_last_error(), "exiting")) verdict = "refused\n";
  DWORD written = 0;
  WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), verdict, (DWORD)strlen(verdict), &written, NULL);
}

BOOL WINAPI DllMain(HINSTANCE instance, DWORD reason, void* reserved) {
  (void)instance;
  (void)reserved;
  if (reason == DLL_PROCESS_DETACH) {
    solve_on("cuda");
    solve_on("cpu");
  }
  return TRUE;
}

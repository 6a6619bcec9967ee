/* Loads and unloads the DLL, before and after using it, and leaves another loaded.
   Usage: loading.exe TOWLINE OTHER */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>
/* This one needs windows.h first. */
#include <tlhelp32.h>

#include "towline.h"

#define EXPECT(condition) expect(condition, #condition)
#define FIND(library, name) ((__typeof__(&name))(void (*)(void))GetProcAddress(library, #name))

enum { ORDER = 700 };
static double matrix[ORDER * ORDER];
static tow_factorization lu;
static tow_report report = TOW_REPORT_INIT;

static void expect(int holds, const char* text) {
  if (holds) return;
  fprintf(stderr, "expected %s\n", text);
  exit(1);
}

static int count_threads(void) {
  const HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 entry = {.dwSize = sizeof entry};
  int count = 0;
  for (BOOL more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry)) {
    count += entry.th32OwnerProcessID == GetCurrentProcessId();
  }
  CloseHandle(snapshot);
  return count;
}

/* Keeps the factors of the first call, so later ones show that the handle is still good. */
static DWORD WINAPI use(void* library) {
  double vector[ORDER];
  for (int i = 0; i < ORDER; ++i) {
    matrix[i * ORDER + i] = 2;
    vector[i] = 4;
  }
  const tow_array a = FIND(library, tow_matrix)(matrix, TOW_FLOAT64, ORDER, ORDER, TOW_ROW_MAJOR);
  const tow_array x = FIND(library, tow_vector)(vector, TOW_FLOAT64, ORDER);
  tow_status status = lu == NULL ? FIND(library, tow_factor)(NULL, &a, &lu, NULL) : TOW_OK;
  if (status == TOW_OK) {
    status = FIND(library, tow_factorization_solve)(lu, TOW_NO_TRANSPOSE, &x, &x, NULL);
  }
  if (status == TOW_OK) status = FIND(library, tow_solve)(NULL, &a, &x, &x, NULL);
  expect(status == TOW_OK, FIND(library, tow_last_error)());
  for (int i = 0; i < ORDER; ++i) EXPECT(vector[i] == 1);
  FIND(library, tow_last_report)(&report);
  return 0;
}

int wmain(int count, wchar_t** arguments) {
  EXPECT(count == 3);
  const int threads = count_threads();
  for (int round = 0; round < 20; ++round) {
    const HMODULE library = LoadLibraryW(arguments[1]);
    EXPECT(library != NULL);
    EXPECT(count_threads() == threads);
    EXPECT(GetModuleHandleW(L"towline_blas.dll") == NULL);
    EXPECT(GetModuleHandleW(L"nvcuda.dll") == NULL);
    EXPECT(FreeLibrary(library));
    EXPECT(GetModuleHandleW(L"towline.dll") == NULL);
  }
  for (int round = 0; round < 100; ++round) {
    const HMODULE library = LoadLibraryW(arguments[1]);
    const HANDLE thread = CreateThread(NULL, 0, use, library, 0, NULL);
    EXPECT(WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0);
    CloseHandle(thread);
    if (round % 10 == 0) use(library);
    EXPECT(FreeLibrary(library));
    EXPECT(GetModuleHandleW(L"towline.dll") == library);
  }
  printf("100 rounds on %s\n", report.device);
  fflush(stdout);
  EXPECT(LoadLibraryW(arguments[2]) != NULL);
  return 0;
}

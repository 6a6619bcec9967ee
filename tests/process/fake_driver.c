/* A driver that cannot be used. FAKE_DRIVER_VERSION and FAKE_DRIVER_STATUS say in which way. */
#include <stdlib.h>

enum { NOT_INITIALIZED = 3 };

/* Asking for a setting that the test left out is the failure that the test looks for. */
static int setting(const char* name) {
  const char* const value = getenv(name);
  if (value == NULL) abort();
  return (int)strtol(value, NULL, 10);
}

int cuInit(void) { return setting("FAKE_DRIVER_STATUS"); }

int cuDriverGetVersion(int* version) {
  *version = setting("FAKE_DRIVER_VERSION");
  return 0;
}

int cuGetErrorName(int status, const char** name) {
  *name = status == 0 ? "CUDA_SUCCESS" : "CUDA_ERROR_FAKE";
  return 0;
}

int cuGetErrorString(int status, const char** text) { return cuGetErrorName(status, text); }

#define UNSTARTED(name) \
  int name(void) { return NOT_INITIALIZED; }
UNSTARTED(cuDeviceGetCount)
UNSTARTED(cuPointerGetAttribute)
UNSTARTED(cuPointerGetAttributes)

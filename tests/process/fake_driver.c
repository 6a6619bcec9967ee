/* A driver that cannot be used. FAKE_DRIVER_VERSION and FAKE_DRIVER_STATUS say in which way. With
   WITH_GPUS it shows one for each two digits of FAKE_DRIVER_GPUS, such as 9070. */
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
UNSTARTED(cuPointerGetAttribute)
UNSTARTED(cuPointerGetAttributes)

#ifdef WITH_GPUS
int cuDeviceGetCount(int* count) {
  *count = setting("FAKE_DRIVER_GPUS") > 99 ? 2 : 1;
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return 0;
}

int cuDeviceGetAttribute(int* value, int name, int device) {
  enum { MAJOR = 75, MINOR = 76 };
  const int capability = setting("FAKE_DRIVER_GPUS") / (device == 0 ? 1 : 100) % 100;
  *value = 1;
  if (name == MAJOR) *value = capability / 10;
  if (name == MINOR) *value = capability % 10;
  return 0;
}
#else
UNSTARTED(cuDeviceGetCount)
#endif

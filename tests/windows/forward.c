/* A DLL of Wine's whose exports, in names.h, call the Linux library LIBRARY. Every argument that
   Towline passes to NVIDIA's libraries is an integer or a pointer, so one signature serves all. */
#include <dlfcn.h>

#define SIX(T, x) T x##1, T x##2, T x##3, T x##4, T x##5, T x##6
#define ARGUMENTS(T) SIX(T, a), SIX(T, b), SIX(T, c), SIX(T, d), SIX(T, e)

#define FORWARD(name)                                              \
  __attribute__((ms_abi)) long forward_##name(ARGUMENTS(long)) {   \
    static long (*target)(ARGUMENTS(long));                        \
    if (!target) target = dlsym(dlopen(LIBRARY, RTLD_NOW), #name); \
    return target ? target(ARGUMENTS()) : -1;                      \
  }

#define CLAIM_VERSION(number)                                            \
  __attribute__((ms_abi)) int forward_cuDriverGetVersion(int* version) { \
    *version = number;                                                   \
    return 0;                                                            \
  }

#include "names.h"

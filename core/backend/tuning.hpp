// Overrides with which the tests force a path and the tuner compares settings. The shared library
// has no way to change them. Zero leaves each choice to the library.
#pragma once

#include <cstdint>

namespace towline {

enum class PanelPath { best, grid, vendor };

struct Tuning {
  int64_t panel = 0;
  int64_t inner = 0;
  int look_ahead = 0;  // 1 on, -1 off
  int workspace = 0;   // MiB; -1 for none
  PanelPath panel_path = PanelPath::best;
  int64_t slab = 0;
  int64_t tile = 0;  // of a compressed matrix
  int64_t piece_bytes = 0;
  int64_t most_overlapped = 0;
  bool confined = false;
  bool portable_products = false;  // those of a GPU without kernels/hopper
  int emulation = 0;               // 1 at every size, -1 never
  bool refines_single = false;     // at every order
  int blas = 0;                    // cuBLAS: 1 at every size, -1 never
  double longest_launch = 0;       // in seconds, as if the GPU drove a display
};

inline Tuning tuning;

}  // namespace towline

// Gives the drop-in the calls of a library that was loaded before it, as preloading would have.
#pragma once

namespace towline::lapack {

// Points the entries through which a loaded library calls the CBLAS at the drop-in.
void rebind(const char* path);
// Points them all back.
void undo_rebinding();

bool has_rebound();

}  // namespace towline::lapack

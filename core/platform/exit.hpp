// Stopping before the libraries that Towline has opened are torn down.
#pragma once

namespace towline::platform {

// Runs `handler` at exit, before those of the libraries opened so far. Windows has ended the other
// threads by then, and would run it in DllMain, so there it never runs and `is_ending` serves.
void before_exit(void (*handler)());
bool is_ending();

}  // namespace towline::platform

// Where NVIDIA's libraries are looked for.
#pragma once

#include <string>
#include <vector>

namespace towline::platform {

void add_library_folder(const std::string& folder);

// In the order of the search. An empty name stands for the loader's own.
std::vector<std::string> library_folders();

}  // namespace towline::platform

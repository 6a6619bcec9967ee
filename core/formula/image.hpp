// PTX and cubins, as far as they can be understood without a GPU.
#pragma once

#include <string>
#include <string_view>

namespace towline::formula {

// The symbol of the kernel that has this name, or this symbol. Fails if there is not exactly one,
// or if the image is neither PTX nor a whole cubin.
std::string find_kernel(std::string_view image, std::string_view name);

}  // namespace towline::formula

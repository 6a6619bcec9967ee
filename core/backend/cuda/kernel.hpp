// A kernel that is loaded while the program runs.
#pragma once

#include "core/backend/code.hpp"
#include "core/backend/cuda/api.hpp"

namespace towline::cuda {

// It belongs to no context, so it serves every GPU that its image suits and outlasts a reset. A
// GPU's context is current whenever it is made or used.
class LoadedKernel : public Code {
 public:
  LoadedKernel(std::string image, const std::string& symbol);

  // A driver before 550 cannot tell, and they pass.
  void check_parameters(std::span<const int64_t> bytes) const;
  void launch(CUstream stream, const Launch& shape, void** arguments) const;
  // For a user's kernel: says which limit the launch is beyond, and flushes what it prints.
  void launch_checked(CUstream stream, const Launch& shape,
                      std::span<const formula::Number> arguments) const;

 private:
  struct Unload {
    void operator()(CUlibrary library) const noexcept;
  };
  CUfunction function() const;

  std::string image_;
  std::unique_ptr<CUlib_st, Unload> library_;
  CUkernel kernel_ = nullptr;
};

// Where the current GPU's kernels find this pinned memory, or null.
std::byte* address_for_kernels(std::byte* pinned);

}  // namespace towline::cuda

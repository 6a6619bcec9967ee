#include "kernels/images.hpp"

#include <array>
#include <atomic>
#include <forward_list>
#include <unordered_map>

#include "kernels/driver.hpp"

namespace towline::kernels {

// Runs each file's list. On Linux the loader has done so; on Windows that would be in DllMain.
void list_images();

namespace {

// Both belong to no context, so they serve every GPU and outlast a reset.
struct Image {
  const void* bytes;
  std::atomic<CUlibrary> loaded{nullptr};
};
struct Kernel {
  Image* image;
  const char* name;
  std::atomic<CUkernel> loaded{nullptr};
};

// Complete before the driver is in use, and never destroyed.
struct Catalogue {
  std::forward_list<Image> images;
  std::unordered_map<const void*, Kernel> kernels;
};
Catalogue& catalogue() {
  static auto* const only = new Catalogue;
  return *only;
}

constinit LaunchApi api;

// It takes no lock, which a fork could leave held.
CUlibrary library_of(const Stream& stream, Image& image) {
  CUlibrary known = image.loaded;
  if (known != nullptr) return known;
  CUlibrary fresh = nullptr;
  CUlibraryOption uncopied = CU_LIBRARY_BINARY_IS_PRESERVED;
  void* yes = reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr): the driver's way
  stream.check(api.cuLibraryLoadData(&fresh, image.bytes, nullptr, nullptr, 0, &uncopied, &yes, 1),
               "loading the kernels");
  if (image.loaded.compare_exchange_strong(known, fresh)) return fresh;
  api.cuLibraryUnload(fresh);
  return known;
}

CUfunction function_of(const Stream& stream, const void* address) {
  Kernel& kernel = catalogue().kernels.at(address);
  CUkernel loaded = kernel.loaded;
  if (loaded == nullptr) {
    stream.check(api.cuLibraryGetKernel(&loaded, library_of(stream, *kernel.image), kernel.name),
                 "loading a kernel");
    kernel.loaded = loaded;
  }
  CUfunction function = nullptr;
  stream.check(api.cuKernelGetFunction(&function, loaded), "loading a kernel");
  return function;
}

// With leave to go beyond what every GPU allows, where the grid does.
CUfunction function_for(const Stream& stream, const void* kernel, const Grid& grid) {
  CUfunction function = function_of(stream, kernel);
  // The kernel's own arrays count towards the 48 KiB too.
  if (grid.most_shared_bytes > 48 << 10 && grid.shared_bytes > 32 << 10) {
    stream.check(api.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        static_cast<int>(grid.most_shared_bytes)),
                 "a kernel's shared memory");
  }
  if (grid.kind == Grid::one_cluster && grid.blocks.x > 8) {
    stream.check(
        api.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
        "a kernel's cluster");
  }
  return function;
}

CUlaunchConfig config_of(const Stream& stream, const Grid& grid) {
  return {.gridDimX = grid.blocks.x,
          .gridDimY = grid.blocks.y,
          .gridDimZ = grid.blocks.z,
          .blockDimX = grid.threads,
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = grid.shared_bytes,
          .hStream = stream.handle,
          .attrs = nullptr,
          .numAttrs = 0};
}

}  // namespace

void use_driver(const LaunchApi& functions) {
#ifdef _WIN32
  list_images();
#endif
  api = functions;
}

const LaunchApi& driver() { return api; }

void start_kernel(const Stream& stream, const void* kernel, const Grid& grid, void** arguments) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0) return;
  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig config = config_of(stream, grid);
  config.attrs = attributes.data();
  const auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].value;
  };
  if (grid.kind == Grid::one_cluster) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {grid.blocks.x, 1, 1};
  }
  if (grid.kind == Grid::all_at_once) {
    add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  } else if (stream.overlaps_launches) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        .programmaticStreamSerializationAllowed = 1;
  }
  stream.check(
      api.cuLaunchKernelEx(&config, function_for(stream, kernel, grid), arguments, nullptr),
      "a kernel's launch");
}

int capability_of(const Stream& stream, const void* kernel) {
  int capability = 0;
  stream.check(api.cuFuncGetAttribute(&capability, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                                      function_of(stream, kernel)),
               "cuFuncGetAttribute");
  return capability;
}

int largest_cluster(const Stream& stream, const void* kernel, const Grid& grid) {
  const CUlaunchConfig config = config_of(stream, grid);
  int blocks = 0;
  stream.check(
      api.cuOccupancyMaxPotentialClusterSize(&blocks, function_for(stream, kernel, grid), &config),
      "cuOccupancyMaxPotentialClusterSize");
  return blocks;
}

// nvcc ends each file with a list of its image and kernels, as calls meant for NVIDIA's run-time
// library. Towline does not link that, and takes the calls itself.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

struct WrappedImage {
  int32_t magic;
  int32_t version;
  const void* bytes;
};

Image* __cudaRegisterFatBinary(const WrappedImage* wrapped) {
  return &catalogue().images.emplace_front(wrapped->bytes);
}
void __cudaRegisterFunction(Image* image, const void* address, const char* name) {
  catalogue().kernels.try_emplace(address, image, name);
}
void __cudaRegisterVar() {}
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}

// A kernel's body on the host names these. Only <<<>>> would run it, and that does not link.
int __cudaPopCallConfiguration() { return CUDA_ERROR_NOT_SUPPORTED; }
int __cudaGetKernel() { return CUDA_ERROR_NOT_SUPPORTED; }
int __cudaLaunchKernel() { return CUDA_ERROR_NOT_SUPPORTED; }
int cudaLaunchKernel() { return CUDA_ERROR_NOT_SUPPORTED; }
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace towline::kernels

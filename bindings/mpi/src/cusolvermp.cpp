// The engine on GPUs, one for each rank. Its memory is libtowline's, and so obeys a memory_limit.
#include "engine.hpp"
#include "numbers.hpp"
#include "nvidia.hpp"

namespace towline::mpi {
namespace {

using Handle = Nvidia::Handle;

// Wide blocks keep cuBLAS busy, but each rank needs several to share the work evenly.
int64_t gpu_block(int64_t order, int ranks) {
  const int parts = Layout(order, 1, ranks, 0).across.parts;
  int64_t block = 1024;
  while (block > 32 && 4 * block * parts > order) block /= 2;
  return block;
}

class Memory {
 public:
  Memory() = default;
  ~Memory() { tow_free(buffer_); }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  void allocate(const Request& request, tow_memory kind, size_t bytes) {
    tow_options options = TOW_OPTIONS_INIT;
    options.device = request.options.device;
    const auto words = static_cast<int64_t>(bytes / sizeof(int64_t) + 1);
    tow_status status = tow_allocate(request.context, TOW_INT64, 1, &words, TOW_COLUMN_MAJOR, kind,
                                     &buffer_, &options);
    if (status >= 0) status = tow_buffer_view(buffer_, &view_);
    if (status < 0) fail(status, latest_complaint());
    bytes_ = bytes;
  }

  std::byte* data() const { return static_cast<std::byte*>(view_.data); }
  size_t bytes() const { return bytes_; }
  int gpu() const { return view_.device; }

 private:
  tow_buffer buffer_ = nullptr;
  tow_array view_{};
  size_t bytes_ = 0;
};

class Cusolvermp : public Engine {
 public:
  Cusolvermp(const Team& team, const Request& request)
      : Engine({request.order, gpu_block(request.order, team.size()), team.size(), team.rank()}),
        request_(request),
        element_(size_of(request.b->dtype)),
        type_(cuda_types.at(request.b->dtype - TOW_FLOAT32)) {}

  ~Cusolvermp() override {
    if (context_ == nullptr) return;
    {
      const Current current(*this);
      for (const Handle matrix : {desc_a_, desc_b_}) {
        if (matrix != nullptr) api_.cusolverMpDestroyMatrixDesc(matrix);
      }
      if (grid_ != nullptr) api_.cusolverMpDestroyGrid(grid_);
      if (solver_ != nullptr) api_.cusolverMpDestroy(solver_);
      if (comm_ != nullptr) (broken_ ? api_.ncclCommAbort : api_.ncclCommDestroy)(comm_);
      if (stream_ != nullptr) api_.cudaStreamDestroy(stream_);
    }
    api_.cuDevicePrimaryCtxRelease_v2(device_);
  }

  void prepare(Team& team) override {
    open_gpu();
    require_own_gpu(team);
    allocate_share();
    const Current current(*this);
    check_cuda(api_.cudaStreamCreate(&stream_));
    check_solver(api_.cusolverMpCreate(&solver_, info_.gpu(), stream_), "Create");
    int version = 0;
    check_solver(api_.cusolverMpGetVersion(solver_, &version), "GetVersion");
    if (version < 800) fail(TOW_ERROR_DEVICE, "cuda: cuSOLVERMp must be 0.8 or later");
    connect(team);
    allocate_work();
  }

  std::string device() const override { return text("cuda:", info_.gpu()); }

  void* tile(int64_t /*column*/) override { return tile_.data(); }

  void keep_tile(int64_t column, int64_t width) override {
    const Current current(*this);
    copy(entry(0, column), tile_.data(), layout.rows * width * element_);
  }

  void factor() override {
    const Current current(*this);
    const int64_t n = layout.order;
    check_cuda(api_.cudaMemsetAsync(info_.data(), 0, info_.bytes(), stream_));
    finish(api_.cusolverMpGetrf(solver_, n, n, a_.data(), 1, 1, desc_a_, pivots_.data(), type_,
                                work_.data(), work_.bytes(), host_work_.data(), host_work_.bytes(),
                                info_.data()),
           "Getrf");
  }

  void read_diagonal(int64_t row, int64_t column, int64_t count, void* pivots) override {
    const Current current(*this);
    check_cuda(api_.cudaMemcpy2DAsync(pivots, element_, entry(row, column),
                                      (layout.rows + 1) * element_, element_, count,
                                      Nvidia::by_address, stream_));
    check_cuda(api_.cudaStreamSynchronize(stream_));
  }

  // These two are the limits that NVIDIA documents.
  int64_t most_sides() const override { return 1; }
  bool solves_adjoint() const override { return false; }

  void solve(bool /*adjoint*/, int64_t /*sides*/, void* share) override {
    const Current current(*this);
    const int64_t bytes = layout.rows * layout.across.count(1) * element_;
    copy(b_.data(), share, bytes);
    finish(
        api_.cusolverMpGetrs(solver_, Nvidia::no_transpose, layout.order, 1, a_.data(), 1, 1,
                             desc_a_, pivots_.data(), b_.data(), 1, 1, desc_b_, type_, work_.data(),
                             work_.bytes(), host_work_.data(), host_work_.bytes(), info_.data()),
        "Getrs");
    copy(share, b_.data(), bytes);
  }

 private:
  // CUDA_R_32F, CUDA_R_64F, CUDA_C_32F and CUDA_C_64F.
  static constexpr std::array cuda_types{0, 1, 4, 5};

  // The caller's context is current again whenever its code runs.
  class Current {
   public:
    explicit Current(const Cusolvermp& engine)
        : api_(engine.api_), pushed_(api_.cuCtxPushCurrent_v2(engine.context_) == 0) {}
    ~Current() {
      Handle ours = nullptr;
      if (pushed_) api_.cuCtxPopCurrent_v2(&ours);
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const Nvidia& api_;
    bool pushed_;
  };

  void open_gpu() {
    const bool has_gpu = tow_device_count() > 0;
    if (!has_gpu && request_.wish == Wish::automatic) fail(TOW_ERROR_DEVICE, "there is no GPU");
    if (has_gpu) api_ = open_nvidia();
    // libtowline picks this rank's GPU, or explains why there is none.
    info_.allocate(request_, TOW_MEMORY_DEVICE, sizeof(int));
    check_driver(api_.cuDeviceGet(&device_, info_.gpu()));
    check_driver(api_.cuDevicePrimaryCtxRetain(&context_, device_));
  }

  void require_own_gpu(Team& team) {
    Nvidia::Uuid uuid{};
    check_driver(api_.cuDeviceGetUuid_v2(&uuid, device_));
    const std::vector<Nvidia::Uuid> all = team.gather(uuid);
    if (const auto first = std::ranges::find(all, uuid) - all.begin(); first != team.rank()) {
      fail(TOW_ERROR_DEVICE, "cuda: rank ", first,
           " has the same GPU, which NCCL refuses; start one rank for each GPU");
    }
    team.meet();
  }

  void allocate_share() {
    const auto bytes = static_cast<double>(layout.leading()) * layout.columns * element_;
    if (bytes > 0x1p56) {
      fail(TOW_ERROR_OUT_OF_MEMORY, "cuda: no GPU has room for a share of ", Bytes{bytes});
    }
    const int64_t column = layout.leading() * element_;
    a_.allocate(request_, TOW_MEMORY_DEVICE, column * layout.columns);
    b_.allocate(request_, TOW_MEMORY_DEVICE, column);
    // NVIDIA's manual sizes the pivots by the share's rows, and its sample by the columns.
    pivots_.allocate(request_, TOW_MEMORY_DEVICE,
                     (std::max(layout.rows, layout.columns) + layout.down.block) * sizeof(int64_t));
    tile_.allocate(request_, TOW_MEMORY_PINNED, column * layout.tile_width());
  }

  void connect(Team& team) {
    Nvidia::NcclId id{};
    if (team.rank() == 0) check_nccl(api_.ncclGetUniqueId(&id));
    id = team.of_first_rank(id);
    check_nccl(api_.ncclCommInitRank(&comm_, team.size(), id, team.rank()));
    team.meet();
    check_solver(api_.cusolverMpCreateDeviceGrid(solver_, &grid_, comm_, layout.down.parts,
                                                 layout.across.parts, Nvidia::down_columns),
                 "CreateDeviceGrid");
    const auto describe = [&](Handle& matrix, int64_t columns) {
      const int64_t block = layout.down.block;
      check_solver(api_.cusolverMpCreateMatrixDesc(&matrix, grid_, type_, layout.order, columns,
                                                   block, block, 0, 0, layout.leading()),
                   "CreateMatrixDesc");
    };
    describe(desc_a_, layout.order);
    describe(desc_b_, 1);
    team.meet();
  }

  void allocate_work() {
    const int64_t n = layout.order;
    size_t factor_device = 0;
    size_t factor_host = 0;
    size_t solve_device = 0;
    size_t solve_host = 0;
    check_solver(
        api_.cusolverMpGetrf_bufferSize(solver_, n, n, a_.data(), 1, 1, desc_a_, pivots_.data(),
                                        type_, &factor_device, &factor_host),
        "Getrf_bufferSize");
    check_solver(api_.cusolverMpGetrs_bufferSize(solver_, Nvidia::no_transpose, n, 1, a_.data(), 1,
                                                 1, desc_a_, pivots_.data(), b_.data(), 1, 1,
                                                 desc_b_, type_, &solve_device, &solve_host),
                 "Getrs_bufferSize");
    work_.allocate(request_, TOW_MEMORY_DEVICE, std::max(factor_device, solve_device));
    // Not pinned: cuSOLVERMp 0.8's first Getrs then races with its own copies, and gives a wrong x.
    host_work_.allocate(request_, TOW_MEMORY_HOST, std::max(factor_host, solve_host));
  }

  std::byte* entry(int64_t row, int64_t column) const {
    return a_.data() + (row + column * layout.rows) * element_;
  }

  void copy(void* to, const void* from, int64_t bytes) {
    if (bytes == 0) return;
    check_cuda(api_.cudaMemcpyAsync(to, from, bytes, Nvidia::by_address, stream_));
    check_cuda(api_.cudaStreamSynchronize(stream_));
  }

  void finish(int code, const char* routine) {
    check_solver(code, routine);
    int info = 0;
    copy(&info, info_.data(), sizeof info);
    if (info < 0) fail(TOW_ERROR_INTERNAL, "cusolverMp", routine, " refused its argument ", -info);
  }

  template <class... Parts>
  [[noreturn]] void give_up(const Parts&... parts) {
    broken_ = true;
    fail(TOW_ERROR_DEVICE, "cuda: ", parts...);
  }
  void check_driver(int code) {
    if (code != 0) give_up("the driver failed with error ", code);
  }
  void check_cuda(int code) {
    if (code != 0) give_up(api_.cudaGetErrorString(code));
  }
  void check_nccl(int code) {
    if (code != 0) give_up("NCCL failed: ", api_.ncclGetErrorString(code));
  }
  void check_solver(int code, const char* routine) {
    if (code == 0) return;
    give_up("cusolverMp", routine, " failed with status ", code,
            "; CUSOLVERMP_LOG_LEVEL=1 makes it say why");
  }

  const Request& request_;
  int64_t element_;
  int type_;
  Nvidia api_{};
  int device_ = 0;
  bool broken_ = false;
  Memory info_, a_, b_, pivots_, work_, host_work_, tile_;
  Handle context_{}, stream_{}, comm_{}, solver_{}, grid_{}, desc_a_{}, desc_b_{};
};

}  // namespace

std::unique_ptr<Engine> gpu_engine(const Team& team, const Request& request) {
  return std::make_unique<Cusolvermp>(team, request);
}

}  // namespace towline::mpi

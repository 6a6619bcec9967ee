#include "core/runtime/placement.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "core/base/error.hpp"
#include "core/platform/process.hpp"

namespace towline {
namespace {

// Takes a number that is not negative off the front.
std::optional<int> take_number(std::string_view& rest) {
  int value = 0;
  const auto [end, problem] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  if (problem != std::errc{} || rest.front() == '-') return std::nullopt;
  rest.remove_prefix(end - rest.data());
  return value;
}

bool take(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

std::optional<int> number_in(const char* variable) {
  const char* const value = platform::environment(variable);
  std::string_view rest(value != nullptr ? value : "");
  return take_number(rest);
}

// Slurm lists each node's count, as in "4(x2),3".
int slurm_ranks_on_this_node() {
  const char* const list = platform::environment("SLURM_STEP_TASKS_PER_NODE");
  std::string_view rest(list != nullptr ? list : "");
  int node = number_in("SLURM_NODEID").value_or(0);
  while (const auto ranks = take_number(rest)) {
    node -= take(rest, "(x") ? take_number(rest).value_or(1) : 1;
    if (node < 0) return *ranks;
    take(rest, ")");
    take(rest, ",");
  }
  return 1;
}

struct LocalRank {
  int index = 0;
  int count = 1;
};

// MPI's own variables come first: under Slurm, mpirun's ranks inherit those of its one daemon.
LocalRank local_rank() {
  using Names = std::pair<const char*, const char*>;
  for (const auto& [index, count] :
       {Names{"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        Names{"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
        Names{"MPI_LOCALRANKID", "MPI_LOCALNRANKS"}}) {
    if (const auto rank = number_in(index)) return {*rank, number_in(count).value_or(1)};
  }
  if (const auto rank = number_in("SLURM_LOCALID")) return {*rank, slurm_ranks_on_this_node()};
  return {};
}

}  // namespace

DeviceRequest DeviceRequest::parse(std::string_view spelling, const char* source) {
  if (spelling == "auto") return {};
  if (spelling == "cpu") return {Kind::cpu, {}};
  DeviceRequest request{Kind::cuda, {}};
  if (spelling == "cuda") return request;
  constexpr size_t longest = sizeof(tow_context_info::device) - 1;
  std::string_view rest = spelling.size() <= longest ? spelling : "";
  while (take(rest, "cuda:")) {
    const auto index = take_number(rest);
    if (!index) break;
    request.gpus.push_back(*index);
    if (rest.empty()) return request;
    if (!take(rest, ",")) break;
    take(rest, " ");
  }
  fail(TOW_ERROR_ARGUMENT, source, " is \"", spelling.substr(0, longest),
       "\"; use auto, cpu, cuda, cuda:1 or a list such as cuda:0,cuda:1");
}

DeviceRequest DeviceRequest::from_environment() {
  const char* const value = platform::environment("TOWLINE_DEVICE");
  return value != nullptr ? parse(value, "TOWLINE_DEVICE") : DeviceRequest{};
}

std::string DeviceRequest::spelling() const {
  if (kind != Kind::cuda) return kind == Kind::cpu ? "cpu" : "auto";
  std::string list;
  for (const int gpu : gpus) list += text(list.empty() ? "" : ",", "cuda:", gpu);
  return list.empty() ? "cuda" : list;
}

int gpu_for_this_rank(int gpus) { return local_rank().index % gpus; }

int threads_for_this_rank() {
  const int share = platform::machine_cores() / std::max(local_rank().count, 1);
  return std::clamp(share, 1, platform::usable_cores());
}

}  // namespace towline

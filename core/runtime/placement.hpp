// Which device a caller asks for, and this process's share of a node that runs several ranks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace towline {

struct DeviceRequest {
  enum class Kind { automatic, cpu, cuda };

  // `source` names where the text came from, for the message.
  static DeviceRequest parse(std::string_view spelling, const char* source);
  static DeviceRequest from_environment();
  std::string spelling() const;

  Kind kind = Kind::automatic;
  std::vector<int> gpus;  // empty for any
};

int gpu_for_this_rank(int gpus);
int threads_for_this_rank();

}  // namespace towline

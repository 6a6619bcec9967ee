// A device's memory, kept between calls.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "core/backend/device.hpp"

namespace towline {

// What a context's memory is booked to. It lives until the last of that memory is given back.
struct Account {
  int64_t limit = 0;  // bytes on each GPU; 0 for none
};

// Goes back to its pool with its last owner, who must have waited for the work that uses it.
using Block = std::shared_ptr<std::byte>;

class Pool : Immovable {
 public:
  struct Usage {
    int64_t in_use = 0;
    int64_t kept = 0;
  };

  explicit Pool(Device& device) : device_(device) {}

  // The calling thread must be bound to the device.
  Block allocate(const std::shared_ptr<Account>& account, int64_t bytes);

  // Frees what is kept for one account, or for all.
  void trim(const Account* account = nullptr) noexcept;

  Usage usage(const Account* account) const;

 private:
  struct Piece {
    const Account* account;
    std::byte* data;
    int64_t bytes;
  };
  // Pieces move between lists by splicing, so giving one back allocates nothing.
  using Pieces = std::list<Piece>;

  void reserve(const Account& account, Piece& piece);
  void give_back(Pieces::iterator piece) noexcept;
  void evict(Pieces& evicted, const Account* account, int64_t most_kept) noexcept;
  void free(const Pieces& pieces) noexcept;
  int64_t kept_for(const Account* account) const noexcept;

  Device& device_;
  Pieces used_;
  Pieces kept_;  // the oldest first
  std::map<const Account*, int64_t> in_use_;
};

}  // namespace towline

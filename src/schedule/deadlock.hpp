#pragma once

#include "base/text.hpp"

namespace hold {

// Finds nested holds that wait for each other.
struct WaitGraph {
  struct Hold {
    std::string id;
    std::string device;
    Words members;  // none if it has the whole device
  };
  struct Need {
    std::string device;
    std::size_t count;  // 0 for the whole device
    Words members;
  };
  struct Waiter {
    std::string id;
    std::string ticket;  // its name, which orders it
    Words inside;        // the holds that cannot end before it has run
    std::vector<Need> needs;
  };

  // If that waiter is the youngest of a cycle, a hold that it would wait for for ever.
  std::optional<Hold> cycle_closed_by(std::string_view id) const;

  std::vector<Hold> holds;
  std::vector<Waiter> waiters;
};

}  // namespace hold

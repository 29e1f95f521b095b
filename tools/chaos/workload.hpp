#pragma once

#include "base/text.hpp"
#include "random.hpp"

namespace hold::chaos {

// The command lines of the clients. Each runs the words that are added to it.
struct Workload {
  Words plain();
  // A hold inside a hold or a lease, up to three deep.
  Words nested();
  Words leased();

  Random& random;
  bool is_pool;
  std::string label;

 private:
  Words hold(const char* devices);
  Words share();
  Words inner_holds();
};

}  // namespace hold::chaos

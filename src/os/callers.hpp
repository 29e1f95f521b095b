#pragma once

#include <memory>
#include <vector>

#include "os/events.hpp"
#include "os/process.hpp"

namespace hold::os {

// The processes whose end is to end us: our parent, and the shell whose job we are a part of. A CI
// runner's cancel may reach that shell alone, and leave its subshells running.
class Callers {
 public:
  // Each end will be a kDismissed.
  static Result<std::unique_ptr<Callers>> watch(Events& events);

  // If that shell was killed, those between it and us get its TERM, so that the job does not go on
  // to its next line.
  ~Callers();

 private:
  explicit Callers(const Events& events) : events_(events) {}

  const Events& events_;
  std::vector<Process> line_;  // our ancestors in our process group, the parent first
};

}  // namespace hold::os

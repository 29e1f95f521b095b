#pragma once

#include <string>

#include "os/children.hpp"

namespace hold {

// How a turn, or one attempt at it, came to an end.
struct Ending {
  enum class Cause {
    // The payload ran.
    kExited,
    kTimeLimit,
    kCancelled,  // by `signal`
    kLost,       // `hold` or its guardian died
    kSurvivors,  // some of its processes could not be ended
    // It did not.
    kGaveUp,
    kTicketGone,
    kInterrupted,  // by `signal`
    kLookAgain,    // we are no longer first, or the files that we opened are no longer the ones
  };

  bool never_started() const { return cause >= Cause::kGaveUp; }

  Cause cause;
  os::ExitStatus payload{};
  int signal = 0;
  std::string reason{};  // why we gave up, or lost the hold
};

}  // namespace hold

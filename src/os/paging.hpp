#pragma once

#include "base/time.hpp"

namespace hold::os {

// Between shorter jobs than this, paging ahead would only be more work.
constexpr Duration kIdleBeforePaging = 1500us;

// While there is time: takes the page faults that a forked process would else meet on its way.
void page_in();

// What has been freed, before a long sleep.
void give_back_memory();

}  // namespace hold::os

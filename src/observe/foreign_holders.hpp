#pragma once

#include "claim/holder.hpp"
#include "schedule/blocker.hpp"
#include "settings/table.hpp"

namespace hold {

// A holder whom our locks do not keep out. It is waited for, and never reaped. It is known by a
// token in a home, from before the queue was shared, or by a record in the other runtime directory.
// An error if a home does not answer.
Result<std::optional<HeldElsewhere>> find_foreign_holder(const Paths& paths,
                                                         const Settings& settings);

}  // namespace hold

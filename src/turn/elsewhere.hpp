#pragma once

#include "claim/holder.hpp"
#include "settings/table.hpp"

namespace hold {

// A holder of the device whom our locks do not keep out. It is waited for, and never reaped.
struct HolderElsewhere {
  Holder holder;
  std::string through;  // the file that shows it
};

// By a token in a home, from before the queue was shared, or by a record in the other runtime
// directory. An error if a home does not answer.
Result<std::optional<HolderElsewhere>> find_holder_elsewhere(const Paths& paths,
                                                             const Settings& settings);

}  // namespace hold

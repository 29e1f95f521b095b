#pragma once

#include "recover/leftover_killer.hpp"

namespace hold {

// A holder that our locks do not keep out, as a script. Call with the lock of `share` held. It
// drops a stale token, once what its script left running is gone.
std::optional<Blocker> find_other_owner(const RecoveryContext& context, const Share& share,
                                        LeftoverKiller& killer);

}  // namespace hold

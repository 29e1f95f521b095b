#pragma once

#include "keeper/keeper.hpp"

// Starting a keeper, in the foreground or in the background.
namespace hold {

// Returns when the keeper ends.
Result<Exit> keep_devices(const RequestSource& source);
// Returns once the keeper has announced itself, or with the reason why it could not start.
Result<> keep_devices_in_background(const RequestSource& source);

}  // namespace hold

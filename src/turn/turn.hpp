#pragma once

#include <memory>
#include <vector>

#include "claim/device_lock.hpp"
#include "claim/holder.hpp"
#include "device/gates.hpp"
#include "history/history.hpp"
#include "os/events.hpp"
#include "queue/queue.hpp"
#include "supervise/ending.hpp"
#include "turn/narrator.hpp"
#include "turn/request.hpp"

namespace hold {

// A device's files, opened. Opening them proves, before anything runs, that we can write them.
struct Station {
  static Result<std::unique_ptr<Station>> open(const Paths& paths, const Settings& settings,
                                               Narrator& narrator);

  // Whether the resolver would now give other paths.
  bool has_moved(const PathQuery& where) const;
  std::optional<FoundToken> token() const;
  std::optional<Holder> holder() const { return Holder::find(paths, token_rules); }

  Paths paths;
  Queue queue;
  DeviceLock lock;
  History history;
  FoundToken::Rules token_rules;
};

// What the steps of one hold, or of one spell of a keeper's serving, have in common.
struct Turn {
  Turn(const Request& request, os::Events& events, Narrator& narrator, Station& station);

  Duration waited() const { return now() - arrived; }
  Instant wait_deadline() const { return after(arrived, request.settings.wait); }

  HeldText held_text() const;
  // This hold's record, as far as it is known without a payload.
  Record record_of(const Ending& ending) const;
  void save(const Record& record) const;

  const Request& request;
  os::Events& events;
  Narrator& narrator;
  Station* station;  // changes if the queue moves
  Instant arrived;
  Identity who;
  Mark mark;
  Gates gates;
};

// The command as others may see it. The payload itself always gets all of it.
Words recorded_command(const Request& request);

// The reason to give while `holder` has the device.
Reason held_by(const std::optional<Holder>& holder, const Station& station);

}  // namespace hold

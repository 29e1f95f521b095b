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
#include "turn/reentry.hpp"
#include "turn/request.hpp"
#include "turn/station.hpp"

namespace hold {

// What is the same on every device of one hold, or of one spell of a keeper's serving.
struct Errand {
  explicit Errand(const Requests& requests, std::size_t attempt = 1);

  Instant arrived = now();
  Identity who;
  Mark mark;
  Words inside;  // the ids of the holds around it
  bool is_nested = false;
  std::shared_ptr<const Reentry> reentry = std::make_shared<Reentry>();
};

// What the steps on one of those devices have in common.
struct Turn : Errand {
  Turn(const Errand& errand, const Request& request, os::Events& events, Narrator& narrator,
       Station& station);

  Duration waited() const { return now() - arrived; }
  Instant wait_deadline() const { return after(arrived, request.settings.wait); }

  // Whether its ticket leaves the keeper be until it has found that it needs it to yield.
  bool is_patient() const {
    return who.devices.size() > 1 || request.hardware.is_pool() || came_too_soon;
  }
  // With the device's name, where there are several.
  std::string in_context(const std::string& reason) const {
    return who.devices.size() > 1 ? concat(who.device, ": ", reason) : reason;
  }
  HeldText held_text() const;
  // This hold's record, as far as it is known without a payload.
  Record record_of(const Ending& ending) const;
  void save(const Record& record) const;
  // Once nobody waits for us.
  void trim_logs() const;

  const Request& request;
  os::Events& events;
  Narrator& narrator;
  Station* station;  // changes if the queue moves
  Gates gates;
  bool came_too_soon;  // for its label's release wait, or for the cooldown
};

// The command as others may see it. The payload itself always gets all of it.
Words recorded_command(const Request& request);

// The reason to give while `holder` has the device.
Reason held_by(const std::optional<Holder>& holder, const Station& station);

// Whether the holders leave as much as the request asks for.
bool has_room(const Request& request, const Station& station);

// All of the command but what tells it which hold it is in.
os::Command payload_of(const Request& request);

// By --result and GitHub's summary. Those are the user's files, so call it after the release.
void tell_caller(const Request& request, const Record& record, const Narrator& narrator);

}  // namespace hold

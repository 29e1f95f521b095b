#pragma once

#include <map>

#include "claim/survivors.hpp"
#include "turn/obstacle.hpp"
#include "turn/turn.hpp"

namespace hold {

// Kills what a dead holder left running and tells of it. Whatever is not gone yet is an obstacle.
class Sweep {
 public:
  explicit Sweep(const Turn& turn)
      : narrator_(turn.narrator), resume_("hold resume " + turn.request.paths.device) {}

  std::optional<Obstacle> after(const HeldRecord& record, bool overrule_doubts);
  std::optional<Obstacle> after(const FoundToken& token);

 private:
  std::optional<Obstacle> obstacle_of(const Remains& remains, const std::string& whose);

  const Narrator& narrator_;
  std::string resume_;
  std::map<std::string, Survivors> survivors_;  // by author, and record or token
  std::vector<os::Process> reported_;
  Duration pause_{};
};

}  // namespace hold

#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace hold {

// What Slurm's gres.conf says of one node's GPUs.
struct GresConf {
  // For the node that we run on.
  static std::optional<GresConf> load();
  static GresConf parse(std::string_view text, const std::string& node);

  Words files;          // a device file of each, in the order of the lines
  std::string detects;  // the value of AutoDetect in lower case, unless that is off
};

}  // namespace hold

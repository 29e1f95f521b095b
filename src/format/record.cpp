#include "format/record.hpp"

#include "format/json.hpp"

namespace hold {
namespace {

const char* name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::kOk:
      return "ok";
    case Outcome::kFailed:
      return "failed";
    case Outcome::kTimeout:
      return "timeout";
    case Outcome::kGaveUp:
      return "gave-up";
    case Outcome::kCancelled:
      return "cancelled";
    case Outcome::kLost:
      break;
  }
  return "lost";
}

}  // namespace

std::string Record::format() const {
  Json line = Json::object();
  line.get_ref<Json::object_t&>().reserve(24);  // growing would copy every member
  line["v"] = kJsonVersion;
  line["id"] = who.id;
  line["devices"] = Json::array({who.device});
  line["members"] = Json::array();
  line["label"] = who.label;
  line["user"] = user;
  line["uid"] = account;
  line["pid"] = who.pid;
  line["command"] = who.command;
  line["enqueued"] = json_of(who.enqueued);
  line["started"] = json_of(started);
  line["ended"] = json_of(ended);
  line["wait_s"] = json_of(waited);
  line["run_s"] = json_of(ran);
  line["outcome"] = name_of(outcome);
  line["exit_code"] = json_of(exit_code);
  line["cpu_s"] = usage ? json_of(usage->cpu) : nullptr;
  line["max_rss_bytes"] = usage ? json_of(usage->max_rss_bytes) : nullptr;
  line["device_s"] = nullptr;
  line["energy_j"] = nullptr;
  line["notes"] = notes;
  return json_line(line);
}

bool Record::is_whole(std::string_view line) {
  return Json::accept(line);
}

std::string Record::fingerprint(std::string_view id) {
  return concat("\"id\":\"", id, "\",");
}

}  // namespace hold

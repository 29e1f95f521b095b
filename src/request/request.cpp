#include "request/request.hpp"

#include "base/escape.hpp"
#include "base/limits.hpp"

namespace hold {

std::vector<Candidate> candidates_in(const Hardware& hardware, bool by_member) {
  if (!by_member) return {{{Hardware::ids_of(hardware.members), {}}, hardware.cards}};
  std::vector<Candidate> candidates;
  for (const Member& member : hardware.members)
    candidates.push_back({member.share, {member.card}, member.locality});
  return candidates;
}

Words recorded_command(const Request& request) {
  if (!request.settings.record_command) return {request.command[0]};
  Words words;
  std::size_t room = limits::kRecordedCommand;
  for (const std::string& word : request.command) {
    words.push_back(shorten(word, room));
    if (word.size() >= room) break;
    room -= word.size() + 1;
  }
  return words;
}

}  // namespace hold

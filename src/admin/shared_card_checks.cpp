#include "admin/finding.hpp"
#include "device/cards/hardware.hpp"
#include "os/file.hpp"
#include "settings/devices.hpp"
#include "settings/settings.hpp"

// Each device has its own queue, so a card that belongs to two devices can have two owners.
namespace hold {
namespace {

struct CardsOfDevice {
  std::string name;
  Settings settings;
  Cards cards;
};

// A slice or a partition conflicts with its whole card, but not with the card's other parts.
bool are_one_card(const Card& a, const Card& b) {
  if (a.vendor == nullptr || a.vendor != b.vendor || a.kind != b.kind) return false;
  if (a.is_placeholder() || b.is_placeholder())
    return a.vendor->can_be_asked(a) && b.vendor->can_be_asked(b);
  if (a.is_a_part() && b.is_a_part()) return a.name() == b.name();
  if (!a.address.empty() && !b.address.empty()) return a.address == b.address;
  return (a.index && a.index == b.index) || (!a.uuid.empty() && a.uuid == b.uuid);
}

bool are_one_node(const std::string& a, const std::string& b) {
  const auto first = os::node_at(a);
  const auto second = os::node_at(b);
  return first && second && *first == *second;
}

Words nodes_of_all(const Cards& cards) {
  Words nodes;
  for (const Card& card : cards) {
    std::ranges::copy(card.nodes, std::back_inserter(nodes));
    if (card.vendor != nullptr)
      std::ranges::copy(card.vendor->nodes_for_work(card), std::back_inserter(nodes));
  }
  return nodes;
}

Finding same_card(const CardsOfDevice& a, const CardsOfDevice& b, const std::string& card,
                  std::string_view setting) {
  return {"same card",
          concat(a.name, " and ", b.name, " name the same card", card.empty() ? "" : ", " + card,
                 ", so two holds can have it at once"),
          concat("hold config  # names the file; list each card under `", setting,
                 "` of only one device")};
}

std::optional<Finding> find_shared_card(const CardsOfDevice& a, const CardsOfDevice& b) {
  // A card that the config gives by its nodes has no address, and its number means nothing outside
  // its own device.
  if (!a.settings.nodes.empty() || !b.settings.nodes.empty()) {
    const Words nodes = nodes_of_all(a.cards);
    const auto node = std::ranges::find_first_of(nodes, nodes_of_all(b.cards), are_one_node);
    if (node == nodes.end()) return std::nullopt;
    return same_card(a, b, *node, "nodes");
  }
  const auto card = std::ranges::find_first_of(a.cards, b.cards, are_one_card);
  if (card == a.cards.end()) return std::nullopt;
  return same_card(a, b, card->is_placeholder() ? "" : card->name(), "members");
}

}  // namespace

void check_shared_cards(const Words& devices, const Config& config, Findings& findings) {
  std::vector<CardsOfDevice> all;
  for (const std::string& name : known_devices(config)) {
    const auto settings = resolve_settings({name, name}, config);
    const auto hardware =
        settings ? Hardware::of(name, settings->for_the_whole_device(), 3s) : Error{};
    if (hardware) all.push_back({name, *settings, hardware->cards});
  }
  for (auto a = all.begin(); a != all.end(); ++a) {
    for (auto b = a + 1; b != all.end(); ++b) {
      const bool are_held_together =
          is_among(a->name, b->settings.with) || is_among(b->name, a->settings.with);
      const bool is_asked_about = is_among(a->name, devices) || is_among(b->name, devices);
      if (are_held_together || !is_asked_about) continue;
      if (auto finding = find_shared_card(*a, *b)) findings.push_back(std::move(*finding));
    }
  }
}

}  // namespace hold

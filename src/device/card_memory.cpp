#include "device/card_memory.hpp"

#include <algorithm>

#include "os/helper.hpp"

namespace hold {

std::optional<CardMemory> ask_for_memory(const Cards& cards) {
  if (cards.empty() || std::ranges::count(cards, nullptr, &Card::vendor) > 0) return std::nullopt;
  const auto lines = os::Helper::ask(
      [&] {
        CardMemory all;
        const Cards known = identified(cards);
        for (const Card& card : known) {
          const auto one = card.vendor->memory(card);
          if (!one) return;
          all = {all.used + one->used, all.total + one->total};
        }
        if (!known.empty()) os::Helper::say(concat(all.used, "\n", all.total));
      },
      5s);
  if (!lines || lines->size() != 2) return std::nullopt;
  return CardMemory{parse_number<std::uint64_t>(lines->at(0)).value_or(0),
                    parse_number<std::uint64_t>(lines->at(1)).value_or(0)};
}

}  // namespace hold

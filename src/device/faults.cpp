#include "device/faults.hpp"

#include <array>

#include "device/vendor.hpp"

namespace hold {
namespace {

// In lower case with a space on both sides of each, so that "changed" has no "hang" in it. NVIDIA
// breaks its lines anywhere.
std::string spaced_words(std::string_view text) {
  std::string plain = lower(text);
  for (std::size_t at = 0; (at = plain.find("\\x0anvrm:", at)) != std::string::npos;)
    plain.replace(at, 9, " ");
  std::string words = " ";
  for (const char c : plain) {
    const bool is_in_word = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_in_word || words.back() != ' ') words += is_in_word ? c : ' ';
  }
  return words.back() == ' ' ? words : words + ' ';
}

bool has_phrase(std::string_view words, std::string_view phrase) {
  std::size_t at = 0;
  for (const std::string_view part : split(phrase, '*')) {
    const std::string wanted = spaced_words(part);
    at = words.find(wanted, at);
    if (at == std::string_view::npos) return false;
    at += wanted.size() - 1;
  }
  return true;
}

// A stack trace names the very functions that handle faults, an audit line quotes a command, and
// an Xid also tells when a GPU needs no more recovery. A WARN's header is the event itself.
bool only_mentions_one(std::string_view line) {
  const bool is_a_frame =
      contains(line, "+0x") && contains(line, "/0x") && !contains(line, "WARNING: ");
  return is_a_frame || contains(line, "Workqueue:") || contains(line, "Modules linked in") ||
         contains(line, " throttled") || contains(line, "audit(") ||
         contains(line, "to 0x0 (None)") || contains(line, "set command timeout");
}

// A journal's line begins with a time, which has no domain of four digits and no function.
bool has_shape_of_address(std::string_view word) {
  const std::size_t colons = static_cast<std::size_t>(std::ranges::count(word, ':'));
  return colons == 2 ? word.find(':') >= 4 : colons == 1 && contains(word, ".");
}

std::optional<std::string> address_in(std::string_view line) {
  std::string text(line);
  std::ranges::replace_if(
      text, [](char c) { return c == '\\' || c == '(' || c == ')' || c == '=' || c == ','; }, ' ');
  for (std::string_view word : split(text, ' ')) {
    if (word.starts_with("PCI:")) word.remove_prefix(4);
    if (word.ends_with(':')) word.remove_suffix(1);
    if (auto address = has_shape_of_address(word) ? pci_address(word) : std::nullopt)
      return address;
  }
  return std::nullopt;
}

// In the scripts' words.
std::string_view class_of(std::string_view line) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kClasses{
      {{"amdxdna", "an NPU (amdxdna) fault"},
       {"gfxhub*page fault", "a gfxhub page fault"},
       {"ring*timeout", "a ring timeout"},
       {"MES", "an MES failure"},
       {"reset", "a GPU reset/hang"},
       {"hang", "a GPU reset/hang"},
       {"gpu recover", "a GPU reset/hang"}}};
  const std::string words = spaced_words(line);
  for (const auto& [phrase, name] : kClasses) {
    if (has_phrase(words, phrase)) return name;
  }
  return "a device fault";
}

bool is_harmless_xid(std::string_view line, const Settings& settings) {
  const std::size_t end = line.find("):", line.find("Xid"));
  return end != std::string_view::npos &&
         is_among(leading_digits(trim(line.substr(end + 2))), settings.harmless_xids);
}

bool concerns(const Vendor& vendor, std::optional<std::string> address, const Hardware& hardware,
              const Cards& held) {
  if (hardware.vendor != nullptr && hardware.vendor != &vendor) return false;
  if (address && std::ranges::count(held, *address, &Card::address) > 0) return true;
  if (address && !held.empty() && std::ranges::count(held, "", &Card::address) == 0) return false;
  if (!hardware.is_pool()) return true;
  // Else only if the line cannot be about any card but ours.
  const Cards all = find_cards(*hardware.kind);
  const auto in_box = static_cast<std::size_t>(std::ranges::count(all, &vendor, &Card::vendor));
  return held.size() >= std::max(in_box, hardware.cards.size());
}

}  // namespace

bool is_fault_of(std::string_view line, const Hardware& hardware, const Cards& held,
                 const Settings& settings) {
  if (!hardware.kind || only_mentions_one(line)) return false;
  const std::string words = spaced_words(line);
  // The IOMMU may name no driver.
  if (contains(line, "IO_PAGE_FAULT") && hardware.kind == CardKind::kNpu &&
      std::ranges::count(held, address_in(line).value_or("?"), &Card::address) > 0)
    return true;
  for (const Vendor* vendor : Vendor::all()) {
    const auto is_it = [&](const FaultPhrase& fault) {
      return fault.kind == hardware.kind &&
             (!fault.needs_driver || has_phrase(words, fault.driver)) &&
             has_phrase(words, fault.phrase);
    };
    if (std::ranges::any_of(vendor->faults(), is_it))
      return !is_harmless_xid(line, settings) &&
             concerns(*vendor, address_in(line), hardware, held);
  }
  return false;
}

std::optional<std::string> process_named_in(std::string_view line) {
  const auto words = split(line, ' ');
  const auto word =
      std::ranges::find_if(words, [](std::string_view one) { return lower(one) == "process"; });
  if (!contains(line, "amdgpu") || words.end() - word < 4 || word[2] != "pid") return std::nullopt;
  return concat(word[1], " pid ", leading_digits(word[3]));
}

std::string diagnosis(std::string_view first, std::string_view newest,
                      const std::optional<std::string>& process) {
  return concat("the newest is ", class_of(newest),
                class_of(first) != class_of(newest)
                    ? concat(" (the window's first compute marker is ", class_of(first), ")")
                    : "",
                process ? ", and the driver last named " + *process : "");
}

}  // namespace hold

#include "settings/classes.hpp"

#include <algorithm>

#include "base/escape.hpp"
#include "os/accounts.hpp"
#include "os/system.hpp"

namespace hold {

Result<> PriorityClass::set(const TomlItem& item) {
  const std::string& key = item.path.back();
  const Words keys{"accounts", "head_start", "time", "max_tickets", "may_book"};
  if (!is_among(key, keys))
    return Error{
        concat("unknown key '", shorten(key, 80), "'; the nearest is '", nearest(key, keys), "'")};
  if (item.kind == TomlItem::Kind::kTable)
    return Error{concat("'", key, "' is a key, not a section")};
  if (key == "accounts") {
    accounts.emplace();
    for (const std::string& value : item.values) {
      for (const std::string_view account : split(value, ','))
        accounts->emplace_back(trim(account));
    }
    return {};
  }
  if (item.kind == TomlItem::Kind::kList)
    return Error{concat("'", key, "' takes one value, not a list")};
  if (key == "may_book") {
    may_book = item.values[0] == "true";
    if (may_book || item.values[0] == "false") return {};
    return Error{concat("may_book: '", shorten(item.values[0], 80), "' is not true or false")};
  }
  if (key == "max_tickets") {
    const auto count = parse_number<std::size_t>(item.values[0]);
    if (!count)
      return Error{
          concat("max_tickets: '", shorten(item.values[0], 80), "' is not a whole number")};
    max_tickets = *count;
    return {};
  }
  const auto duration =
      parse_duration(item.values[0], key == "time" ? std::optional<Duration>(1min) : std::nullopt);
  if (!duration) return Error{concat(key, ": ", duration.error().message)};
  if (key == "time") time = *duration == 0s ? kForever : *duration;
  if (key == "head_start") head_start = *duration == kForever ? 0s : *duration;
  return {};
}

bool PriorityClass::admits_us() const {
  return !accounts || std::ranges::any_of(*accounts, [](const std::string& account) {
    if (!account.starts_with('%'))
      return account == concat(os::own_uid()) || account == os::own_account_name();
    const auto group = os::find_group(account.substr(1));
    return group && os::has_group(*group);
  });
}

Result<> require_right_to_book(const PriorityClass& chosen,
                               const std::vector<PriorityClass>& classes) {
  if (chosen.may_book || os::own_uid() == os::kRoot) return {};
  const auto open = std::ranges::find_if(
      classes, [](const PriorityClass& one) { return one.may_book && one.admits_us(); });
  return Error{concat("REFUSED: --at is for root, and for classes with may_book = true; ",
                      open != classes.end() ? "add -p " + open->name
                                            : concat("ask for such a [class.NAME] that admits ",
                                                     os::own_account_name()))};
}

Result<PriorityClass> grant_class(const std::string& name,
                                  const std::vector<PriorityClass>& classes) {
  const auto found = std::ranges::find(classes, name, &PriorityClass::name);
  if (found == classes.end()) {
    Words names;
    for (const PriorityClass& known : classes) names.push_back(known.name);
    return Error{concat("unknown class ", quoted_label(name), "; ",
                        names.empty() ? "the config file has no [class.NAME]"
                                      : "the config file has " + join(names, ", "))};
  }
  if (found->admits_us()) return *found;
  return Error{concat("REFUSED: ", os::own_account_name(), " may not use the class '", name,
                      "', which is for ",
                      found->accounts->empty() ? "nobody" : join(*found->accounts, ", "),
                      "; go without -p, or be added to its `accounts`")};
}

}  // namespace hold

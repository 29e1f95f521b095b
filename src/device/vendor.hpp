#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "base/units.hpp"
#include "device/card.hpp"

namespace hold {

// A line of the kernel log is a fault of `driver` if it has the words of `phrase`, in which `*`
// stands for any words between.
struct FaultPhrase {
  std::string_view driver;
  CardKind kind;
  std::string_view phrase;
  bool needs_driver = true;  // to be named in the line; some phrases are no other's
};

struct EnergyReading {
  enum class Unit { kJoules, kWatts };
  Unit unit;
  std::optional<double> value;
  std::string source;
};

struct CardMemory {
  std::uint64_t used = 0;
  std::uint64_t total = 0;  // 0 if unknown
};

// All that differs between NVIDIA, AMD and Intel. The defaults read hwmon.
class Vendor {
 public:
  static std::span<const Vendor* const> all();
  static const Vendor* named(std::string_view name);
  static const Vendor* of_driver(std::string_view driver);

  virtual std::string_view name() const = 0;
  virtual bool has_driver(std::string_view driver) const = 0;
  virtual std::span<const FaultPhrase> faults() const = 0;
  // What shows a program only these GPUs: NAME=value, or NAME to unset it.
  virtual Words mask(const Cards& cards, bool by_uuid) const = 0;

  virtual bool needs_library() const { return false; }
  virtual bool has_thermometer(const Card& card) const;
  // Whether it has a count that must be read before the payload starts.
  virtual bool has_counter(const Card& card) const;
  // Whether no work can reach it without showing in a client's fdinfo.
  virtual bool counts_all_work(const Card& /*card*/) const { return true; }
  // A node through which it takes work that no fdinfo shows.
  virtual std::optional<std::string> uncounted_node(const Card& /*card*/) const {
    return std::nullopt;
  }

  // These may hang, and are called in a helper.
  virtual Cards identify(const Card& card) const { return {card}; }
  virtual std::optional<Temperature> temperature(const Card& card) const;
  // Nothing if no rail is the card's alone.
  virtual std::optional<EnergyReading> energy(const Card& card) const;
  virtual std::optional<CardMemory> memory(const Card& /*card*/) const { return std::nullopt; }
  // Of the whole card, whoever its clients are.
  virtual std::optional<Duration> busy_time(const Card& /*card*/) const { return std::nullopt; }
  // By the driver's own list, in which pids may be the host's.
  virtual std::optional<std::vector<Pid>> listed_clients(const Card& /*card*/) const {
    return std::nullopt;
  }

 protected:
  ~Vendor() = default;
  static std::string indices_of(const Cards& cards, bool by_uuid);
  static std::optional<std::string> hwmon_file(const Card& card, std::string_view name);
};

const Vendor& nvidia();
const Vendor& amd();
const Vendor& intel();

// A card that is asleep or gone reads as all ones: 255 or 511 degrees.
std::optional<Temperature> believable(std::int64_t millidegrees);
std::optional<Temperature> read_millidegrees(const std::string& path);

}  // namespace hold

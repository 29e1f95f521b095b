#include "device/watchdogs.hpp"

#include "base/escape.hpp"
#include "base/size.hpp"
#include "device/faults.hpp"
#include "device/memory.hpp"

namespace hold {
namespace {

// With a sensor's own period, well within a second.
constexpr Duration kLookPeriod = 400ms;
constexpr std::size_t kMostFaults = 10;

}  // namespace

Watchdogs::Watchdogs(std::string_view device, const Settings& settings, const Hardware& hardware,
                     Cards held, const std::string& marker)
    : settings_(settings), hardware_(hardware), held_(std::move(held)) {
  if (settings.abort_at) heat_.emplace(Thermometer(device, settings, held_));
  if (settings.on_fault != "ignore" && hardware.kind) {
    if (auto log = KernelLog::follow(settings)) {
      log_.emplace(log.take());
    } else {
      complain(log.error().message);
    }
  }
  if (settings.use_vram > Size{} || settings.idle_limit != kForever)
    cards_.emplace(held_, CardWatch::Rules{settings.use_vram, settings.idle_limit, marker});
  if (heat_ || log_ || cards_ || settings.abort_below_memory > Size{}) next_look_ = now() + 10ms;
}

std::optional<Danger> Watchdogs::look() {
  if (now() < next_look_) return std::nullopt;
  next_look_ = now() + std::clamp<Duration>(settings_.idle_limit / 10, 50ms, kLookPeriod);
  std::optional<Danger> danger = log_ ? fault_in(log_->news()) : std::nullopt;
  if (!danger) danger = heat();
  if (!danger) danger = vram();
  return danger ? danger : memory();
}

std::optional<Danger> Watchdogs::last_look_at_log() {
  return log_ ? fault_in(log_->last_news()) : std::nullopt;
}

std::optional<Danger> Watchdogs::heat() {
  const auto [hottest, complaints] = heat_ ? heat_->news() : HeatWatch::News{};
  for (const std::string& complaint : complaints) complain(complaint);
  if (!hottest || hottest->temperature < *settings_.abort_at) return std::nullopt;
  return Danger{Danger::Kind::kHeat,
                concat("ABORT die at ", hottest->temperature.celsius(), "C", hottest->place,
                       " (abort_at is ", settings_.abort_at->celsius(), "C)")};
}

std::optional<Danger> Watchdogs::vram() {
  const auto excess = cards_ ? cards_->look() : std::nullopt;
  if (cards_ && cards_->is_blind())
    complain("the device does not tell whether it is in use, and is not taken for idle meanwhile");
  if (cards_ && cards_->is_memory_unknown())
    complain(
        "the driver does not tell how much of the shared card this hold uses, so --vram is not "
        "enforced meanwhile");
  if (!excess) return std::nullopt;
  return Danger{
      Danger::Kind::kMemory,
      concat("ABORT it uses ", format_size(excess->used), " of the shared card ", excess->card,
             ", which is too much: --vram is ", format_size(settings_.use_vram), "; ask for more")};
}

std::optional<Danger> Watchdogs::memory() {
  const Size floor = settings_.abort_below_memory;
  if (floor == Size{}) return std::nullopt;
  const auto available = available_memory(settings_, floor);
  if (!available) complain(memory_complaint(settings_));
  if (!available || *available >= floor) return std::nullopt;
  return Danger{Danger::Kind::kMemory,
                concat("ABORT ", static_cast<std::uint64_t>(*available) >> 30U,
                       " GiB MemAvailable (", format_size(*available),
                       " of memory; abort_below_memory is ", format_size(floor), ")")};
}

std::optional<Danger> Watchdogs::fault_in(const std::vector<LogLine>& lines) {
  if (log_->has_gaps())
    complain("a part of the kernel log was lost, so a fault may have gone unseen");
  std::optional<Danger> danger;
  std::string newest;
  for (const LogLine& line : lines) {
    if (auto named = process_named_in(line.text)) process_ = std::move(named);
    if (!is_fault_of(line.text, hardware_, held_, settings_)) continue;
    const std::string text = shorten(line.text, 300);
    if (faults_.size() < kMostFaults && !is_among(text, faults_)) faults_.push_back(text);
    if (!danger && settings_.on_fault == "abort")
      danger = {Danger::Kind::kFault, "ABORT GPU/NPU fault: " + text};
    newest = text;
  }
  if (danger) danger->text += " - " + diagnosis(faults_[0], newest, process_);
  return danger;
}

void Watchdogs::complain(const std::optional<std::string>& text) {
  if (text && !is_among(*text, complaints_)) complaints_.push_back(*text);
}

}  // namespace hold

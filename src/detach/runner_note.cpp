#include "detach/runner_note.hpp"

#include "format/fields.hpp"
#include "os/file.hpp"
#include "os/system.hpp"

namespace hold {
namespace {

constexpr const char* kRunnerFile = "runner";
constexpr std::size_t kRunnerFileSize = 2048;

}  // namespace

RunnerNote RunnerNote::read(const std::string& folder) {
  const std::string text =
      os::read_file(path_in(folder, kRunnerFile), kRunnerFileSize).value_or("");
  const Fields saved = Fields::whole_lines(text);
  const bool is_fresh = saved.time("paused_at") > wall_now() - 5 * kRepeat;
  return {saved.text("host").value_or(""), is_fresh ? saved.text("paused") : std::nullopt};
}

Result<> RunnerNote::write(const std::string& folder, std::string_view why_paused) {
  std::string text = field("host", os::host_name());
  if (!why_paused.empty())
    text += field("paused", shorten(why_paused, 500)) + time_field("paused_at", wall_now());
  text.resize(kRunnerFileSize, '\n');
  const os::File file = TRY(os::open_private(path_in(folder, kRunnerFile)));
  file.stop_appending();
  return file.write_at(0, text);
}

}  // namespace hold

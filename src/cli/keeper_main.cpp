#include "cli/keep.hpp"
#include "os/fd.hpp"
#include "os/log.hpp"
#include "os/process_title.hpp"

int main(int argc, char** argv) {
  using namespace hold;
  if (argc == 0) return kExitRefused;
  const Words words(argv + 1, argv + argc);
  os::remember_process_title(argc, argv);
  if (words == Words{"--version"})
    return os::print("hold-keeper " HOLD_VERSION "\n") ? 0 : kExitRefused;
  os::set_program_name("hold-keeper");
  return run_command(keeper_command_for(words), words);
}

#include "os/spawn.hpp"

#if __has_include(<boost/process/v1/child.hpp>)
#define BOOST_PROCESS_VERSION 1
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#else
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#endif

#include "base/escape.hpp"
#include "os/fd.hpp"

namespace hold::os {

Result<> run_tool(const Words& arguments) {
  namespace bp = boost::process;
  Words words{"-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::error_code error;
  bp::child tool(bp::exe = "/usr/bin/env", bp::args = words, error);
  if (!error) tool.wait(error);
  if (error) return failure("run", arguments[0], error.value());
  if (tool.exit_code() == 0) return {};
  return Error{concat("`", shell_words(arguments), "` exited ", tool.exit_code())};
}

}  // namespace hold::os

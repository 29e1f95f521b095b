#include "detach/list_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

#include "base/escape.hpp"
#include "base/limits.hpp"
#include "os/file.hpp"

namespace hold {
namespace {

// Notepad and PowerShell save UTF-16, with a mark. Any other bytes reach the command as they are.
std::string without_byte_order_mark(const std::string& bytes) {
  const bool is_big_endian = bytes.starts_with("\xfe\xff");
  if (!is_big_endian && !bytes.starts_with("\xff\xfe")) return std::string(without_bom(bytes));
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    units +=
        static_cast<char16_t>(static_cast<unsigned char>(bytes[is_big_endian ? at : at + 1]) << 8U |
                              static_cast<unsigned char>(bytes[is_big_endian ? at + 1 : at]));
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

Result<std::string> read_bytes(const std::string& path) {
  if (path != "-") return os::read_stream(path, limits::kListFile + 1);
  std::string bytes;
  if (!os::read_all(STDIN_FILENO, limits::kListFile + 1, bytes))
    return os::failure("read", "stdin");
  return bytes;
}

}  // namespace

Result<Words> read_list(const std::string& path) {
  const std::string name = path == "-" ? "stdin" : shorten(path, 200);
  const std::string bytes = TRY(read_bytes(path));
  if (bytes.size() > limits::kListFile)
    return Error{concat(name, " is over ", limits::kListFile / limits::kMiB, " MiB; split it")};
  std::string text = without_byte_order_mark(bytes);
  if (contains(text, {"\0", 1}))
    return Error{name + " has a NUL byte, which no argument can hold; give a line for each job"};
  std::ranges::replace(text, '\r', '\n');
  Words lines;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view line = first_line(std::string_view(text).substr(at));
    at += line.size() + 1;
    if (trim(line).empty()) continue;
    if (lines.size() == limits::kSweep)
      return Error{
          concat(name, " has more lines than the limit of ", limits::kSweep, "; split it")};
    if (line.size() > limits::kListLine)
      return Error{concat("the line for job ", lines.size() + 1, " in ", name, " is over ",
                          limits::kListLine / limits::kKiB, " KiB; put its data into a file")};
    lines.emplace_back(line);
  }
  if (lines.empty()) return Error{name + " has no lines; give one for each job"};
  return lines;
}

}  // namespace hold

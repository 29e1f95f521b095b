// model-server ADDRESS PORT: stands for a model server. It takes the box's witness lock, writes to
// the journal, and dies at once on TERM, leaving the time of that in the file `term`.
// model-server ADDRESS PORT PATH: asks that server, and exits 0 if it answers 200.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <mutex>
#include <string>
#include <thread>

namespace {

int witness = -1;

void note(const char* line) {
  const int journal = open("journal", O_WRONLY | O_APPEND);
  dprintf(journal, "%s\n", line);
  close(journal);
}

bool exists(const char* name) {
  return access(name, F_OK) == 0;
}

void wait_for_go() {
  note("start work");
  while (!exists("go")) usleep(1000);
}

void take_witness() {
  if (flock(witness, LOCK_EX | LOCK_NB) != 0) note("overlap server");
}

class Session {
 public:
  explicit Session(int fd) : fd_(fd) {}

  void serve() {
    while (read_until("\r\n\r\n") && answer(take(pending_.find("\r\n\r\n") + 4))) {
    }
    close(fd_);
  }

 private:
  bool read_more() {
    std::array<char, 65536> chunk;
    const ssize_t got = read(fd_, chunk.data(), chunk.size());
    if (got > 0) pending_.append(chunk.data(), got);
    return got > 0;
  }

  bool read_until(const char* end) {
    while (pending_.find(end) == std::string::npos) {
      if (!read_more()) return false;
    }
    return true;
  }

  std::string take(std::size_t size) {
    std::string taken = pending_.substr(0, size);
    pending_.erase(0, size);
    return taken;
  }

  bool say(const std::string& bytes) const {
    return send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }
  bool reply(const std::string& body, const std::string& status = "200 OK") const {
    return say("HTTP/1.1 " + status + "\r\nContent-Length: " + std::to_string(body.size()) +
               "\r\n\r\n" + body);
  }

  bool count_body(const std::string& header) {
    if (header.find("Expect: 100") != std::string::npos) say("HTTP/1.1 100 Continue\r\n\r\n");
    const std::size_t size = std::stoul(strcasestr(header.c_str(), "Content-Length:") + 15);
    for (std::size_t got = take(size).size(); got < size; got += take(size - got).size()) {
      if (!read_more()) return false;
    }
    return reply("got " + std::to_string(size));
  }

  bool stream_tokens() const {
    say("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (int token = 0; token < 5; ++token) {
      usleep(4000);
      say("1\r\nt\r\n");
    }
    return say("2\r\nok\r\n0\r\n\r\n");
  }

  bool answer_in_turn() const {
    static std::mutex one_at_a_time;
    const std::lock_guard turn(one_at_a_time);
    usleep(450'000);
    return reply("ok");
  }

  bool answer(const std::string& header) {
    const auto is = [&](const char* path) { return header.find(path) == header.find(' ') + 1; };
    if (header.starts_with("HEAD")) return say("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n");
    if (is("/count")) return count_body(header);
    if (is("/echo"))
      return read_until("THE END\r\n\r\n") && reply(header + take(pending_.find("THE END") + 11));
    if (is("/sleep")) return flock(witness, LOCK_UN) == 0 && reply("asleep");
    if (is("/wake")) {
      take_witness();
      return reply("awake");
    }
    if (is("/tokens")) return stream_tokens();
    if (is("/serial")) return answer_in_turn();
    if (is("/drop")) return false;
    if (is("/last")) return reply("ok") && !read_more();  // it closes just as the next one comes
    if (is("/old")) return !say("HTTP/1.0 200 OK\r\n\r\nuntil the end");
    if (is("/refuse")) return !reply("no", "413 Too Large");
    if (is("/session")) return reply("session " + std::to_string(++count_));
    if (is("/upgrade")) {
      for (say("HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"); read_more();)
        say(take(pending_.size()));
      return false;
    }
    if (is("/watch")) {
      note("start work");
      if (!read_more()) note("start giving up");
      return false;
    }
    if (is("/stream")) {
      say("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n");
      wait_for_go();
      return say("4\r\nlast\r\n0\r\n\r\n");
    }
    if (is("/slow")) wait_for_go();
    if (!exists("loading")) return reply("ok");
    note("asked too early");
    return reply("loading", "503 Loading");
  }

  int fd_;
  std::string pending_;
  int count_ = 0;
};

void die(int /*signal*/) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const long long nanoseconds = time.tv_sec * 1'000'000'000LL + time.tv_nsec;
  _exit(write(open("term", O_WRONLY | O_CREAT, 0644), &nanoseconds, sizeof nanoseconds) > 0 ? 0
                                                                                            : 1);
}

int ask(const sockaddr_in& address, const char* path) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return 1;
  dprintf(fd, "GET %s HTTP/1.1\r\n\r\n", path);
  std::array<char, 256> reply{};
  return read(fd, reply.data(), reply.size() - 1) > 0 &&
                 std::string(reply.data()).starts_with("HTTP/1.1 200")
             ? 0
             : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const sockaddr_in address{AF_INET, htons(std::atoi(argv[2])), {inet_addr(argv[1])}, {}};
  if (argc > 3) return ask(address, argv[3]);
  std::signal(SIGTERM, die);
  witness = open("witness", O_WRONLY | O_CREAT, 0666);
  take_witness();
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int yes = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, exists("narrow") ? 1 : 1024) != 0)
    return 1;
  dprintf(open("pid.server", O_WRONLY | O_CREAT | O_TRUNC, 0666), "%d\n", getpid());
  note("start server");
  while (exists("deaf")) usleep(1000);
  for (;;) std::thread([fd = accept(listener, nullptr, nullptr)] { Session(fd).serve(); }).detach();
}

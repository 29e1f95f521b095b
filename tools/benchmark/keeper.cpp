// The keeper's figures. docs/performance.md has the method.

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "harness.hpp"
#include "os/net.hpp"
#include "os/process.hpp"

namespace hold {
namespace {

constexpr const char* kHost = "127.63.0.2";
constexpr int kProxy = 18080;
constexpr int kServer = 18081;
constexpr int kNginx = 18082;

std::string at(int port) {
  return concat(kHost, ":", port);
}

class Daemon {
 public:
  explicit Daemon(const Words& command, int output = -1) : pid_(start(command, -1, output)) {}
  Daemon(const Daemon&) = delete;
  ~Daemon() {
    kill(pid_, SIGINT);
    waitpid(pid_, nullptr, 0);
  }
  Pid pid() const { return Pid{pid_}; }

 private:
  pid_t pid_;
};

os::Fd connect_to(int port) {
  const os::Address address = must(os::resolve(at(port))).at(0);
  os::Fd fd;
  wait_until([&] {
    fd = os::Fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    return connect(fd.get(), reinterpret_cast<const sockaddr*>(&address.raw), address.size) == 0;
  });
  return fd;
}

Duration request(const os::Fd& fd) {
  const Instant began = now();
  os::write_all(fd.get(), "GET / HTTP/1.1\r\nHost: box\r\n\r\n");
  std::array<char, 1024> chunk{};
  for (std::string reply; !reply.ends_with("\r\n\r\nok");) {
    const ssize_t got = read(fd.get(), chunk.data(), chunk.size());
    if (got <= 0) throw std::runtime_error("a request failed: " + reply);
    reply.append(chunk.data(), got);
  }
  return now() - began;
}

void print_row(const char* name, const Samples& samples) {
  std::printf("| %s | %.3f ms (p99 %.3f) |\n", name, quantile_ms(samples, 0.5),
              quantile_ms(samples, 0.99));
}

void measure_latency(const Folder& folder) {
  std::ofstream("nginx.conf")
      << "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
         "http { access_log off; keepalive_requests 100000; client_body_temp_path t; "
         "proxy_temp_path t;\n"
         "fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;\n"
         "upstream model { server "
      << at(kServer)
      << "; keepalive 4; keepalive_requests 100000; }\n"
         "server { listen "
      << at(kNginx)
      << "; location / { proxy_pass http://model; proxy_buffering off;\n"
         "proxy_http_version 1.1; proxy_set_header Connection ''; } } }\n";
  const Daemon nginx({"nginx", "-e", "stderr", "-p", folder / "", "-c", "nginx.conf"});
  const std::array ways{connect_to(kServer), connect_to(kProxy), connect_to(kNginx)};
  std::array<Samples, 3> samples;
  for (std::size_t turn = 0; turn < 30'000; ++turn)
    samples[turn % 3].push_back(request(ways[turn % 3]));
  print_row("a request, direct", samples[0]);
  print_row("a request, through the front door", samples[1]);
  print_row("a request, through nginx", samples[2]);
}

// Returns the time from starting `hold` until the server had its TERM.
Duration lend() {
  const Duration began = now().time_since_epoch();
  finish(start({HOLD_BINARY, "npu", "--", "flock", "-n", "witness", "true"}));
  Duration term{};
  std::memcpy(&term, must(os::read_file("term", sizeof term)).data(), sizeof term);
  request(connect_to(kProxy));
  std::this_thread::sleep_for(20ms);
  return term - began;
}

void measure_losses() {
  os::Pipe report = must(os::Pipe::open());
  {
    const Daemon wrk({"wrk", "-t1", "-c16", "-d1h", "--timeout", "60s", "http://" + at(kProxy)},
                     report.writer.get());
    for (int round = 0; round < 100; ++round) lend();
  }
  const std::string said = os::read_available(report.reader.get(), 4096);
  std::printf("| under wrk, across 100 lends |");
  for (const std::string_view line : split(said, '\n')) {
    if (contains(line, "requests in"))
      std::printf(" %s requests;", std::string(leading_digits(trim(line))).c_str());
  }
  std::printf(" %s |\n",
              contains(said, "errors") || contains(said, "Non-2xx") ? said.c_str() : "none lost");
}

void measure_idling(Pid keeper) {
  const auto ours = os::Process::find(keeper).value().with_descendants({"model-server"});
  const auto [cpu_percent, pss_kib] = footprint_of(ours, 10s);
  std::printf("| idle, its %zu processes together | %.4f%% of a core, %.1f MiB (PSS) |\n",
              ours.size(), cpu_percent, pss_kib / 1024);
}

}  // namespace

void measure_keeper(const Folder& folder) {
  std::filesystem::current_path(folder / "");
  const Daemon keeper({concat(HOLD_BINARY, "-keeper"), "npu", "--linger", "0", "--listen",
                       at(kProxy), "--upstream", at(kServer), "--", SERVER_BINARY, kHost,
                       concat(kServer)});
  request(connect_to(kProxy));
  std::printf("\n| the keeper | |\n|---|---|\n");
  Samples yields(100);
  std::ranges::generate(yields, lend);
  print_row("from starting hold to the server's TERM", yields);
  measure_losses();
  measure_latency(folder);
  measure_idling(keeper.pid());
}

}  // namespace hold

#pragma once

#include "keeper/request_gate.hpp"

namespace hold {

// To the first of them that answers.
Task<bool> connect(Tcp::socket& socket, const std::vector<os::Address>& addresses);

// The front door. Each client gets a connection of its own to the server, and bytes pass unchanged.
struct Proxy {
  // For ever.
  Task<> take_clients(Tcp::acceptor acceptor);

  void note_connection(bool has_succeeded);

  RequestGate& gate;
  const std::vector<os::Address>& upstream;
  std::string upstream_name;
  Duration longest_wait;
  std::optional<Instant> complain_at{};
  std::size_t clients = 0;
  std::size_t refusals = 0;
  bool has_told_of_limit = false;
};

}  // namespace hold

#pragma once

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <memory>
#include <utility>
#include "base/time.hpp"
#include "os/net.hpp"

namespace hold {

// What the proxy's coroutines share. Only the proxy includes Asio, which compiles slowly.

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
template <class T = void>
using Task = asio::awaitable<T>;

inline auto into(ErrorCode& error) {
  return asio::redirect_error(asio::use_awaitable, error);
}

// Cancels the operations of `io` if this object still exists after `limit`.
class ScopedTimeout {
 public:
  template <class Io>
  ScopedTimeout(Io& io, Duration limit) : timer_(io.get_executor()) {
    if (limit == kForever) return;
    timer_.expires_after(limit);
    timer_.async_wait([&io, exists = std::weak_ptr(exists_)](ErrorCode error) {
      if (!exists.expired()) io.cancel(error);
    });
  }

 private:
  std::shared_ptr<bool> exists_ = std::make_shared<bool>();
  asio::steady_timer timer_;
};

}  // namespace hold

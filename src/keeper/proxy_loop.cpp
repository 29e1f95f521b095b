#include <boost/asio/read.hpp>
#include "keeper/probe.hpp"
#include "keeper/proxy.hpp"
#include "keeper/proxy_process.hpp"

namespace hold {
namespace {

using Kind = ProxyProcess::Report::Kind;

class Loop {
 public:
  explicit Loop(ProxyContext& context)
      : context_(context),
        gate_(context.request.settings.door_queue, [this] { on_change(); }),
        proxy_{gate_, context.plan.upstream, context.request.settings.upstream.value_or(""),
               context.request.settings.door_wait} {}

  void run() {
    for (os::Fd& listener : context_.listeners) {
      // The protocol only tells Asio the size of an address, and IPv6's holds either.
      asio::co_spawn(io_, proxy_.take_clients({io_, Tcp::v6(), listener.release()}),
                     asio::detached);
    }
    asio::co_spawn(io_, take_orders(), [this](const std::exception_ptr&) { io_.stop(); });
    io_.run();
  }

 private:
  Task<> take_orders() {
    asio::posix::stream_descriptor orders(io_, context_.orders.release());
    // A killed keeper's guardian keeps the pipe open.
    asio::posix::stream_descriptor keeper(io_, context_.keeper_exit.release());
    keeper.async_wait(asio::posix::stream_descriptor::wait_read, [&orders](ErrorCode error) {
      if (!error) orders.close(error);
    });
    ErrorCode error;
    for (ProxyProcess::Order order{};;) {
      co_await asio::async_read(orders, asio::buffer(&order, sizeof order), into(error));
      if (probe_) probe_->stop();
      if (error) break;
      obey(order);
    }
    gate_.close_for_good();
    asio::steady_timer last_words(io_, 20ms);
    co_await last_words.async_wait(into(error));
  }

  void obey(ProxyProcess::Order order) {
    number_ = order.number;
    probe_ = std::make_shared<ServerProbe>(io_, context_);
    order.state == KeeperState::kServing ? gate_.open() : gate_.close();
    awaits_empty_ = order.state == KeeperState::kDraining;
    if (order.state == KeeperState::kStarting &&
        ProxyProcess::knows_readiness(context_.request.settings))
      ask(Kind::kReady);
    on_change();
  }

  void on_change() {
    if (awaits_empty_ && gate_.is_empty()) {
      awaits_empty_ = false;
      ask(Kind::kDrained);
    }
    if (context_.request.settings.idle == kForever || had_demand_ == gate_.has_demand()) return;
    had_demand_ = gate_.has_demand();
    report(had_demand_ ? Kind::kDemand : Kind::kNoDemand);
  }

  void ask(Kind kind) {
    asio::co_spawn(io_, kind == Kind::kReady ? probe_->until_ready() : probe_->until_not_busy(),
                   [this, kind, probe = probe_](const std::exception_ptr& failure) {
                     if (!failure && !probe->is_stopped()) report(kind);
                   });
  }

  void report(Kind kind) const {
    const ProxyProcess::Report report{kind, number_};
    os::write_all(context_.reports.get(), {reinterpret_cast<const char*>(&report), sizeof report});
  }

  ProxyContext& context_;
  asio::io_context io_{1};
  RequestGate gate_;
  Proxy proxy_;
  std::shared_ptr<ServerProbe> probe_;
  std::uint32_t number_ = 0;
  bool awaits_empty_ = false;
  bool had_demand_ = false;
};

}  // namespace

void run_proxy(ProxyContext context) {
  os::allow_more_descriptors();
  Loop loop(context);
  loop.run();
  os::exit_now(0);
}

}  // namespace hold

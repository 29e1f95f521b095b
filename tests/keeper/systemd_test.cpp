#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include "support/box.hpp"

namespace hold::test {
namespace {

class Systemd : public Box {
 protected:
  void SetUp() override {
    NEEDS_SYSTEMD();
    ASSERT_THAT(run("HOLD_BUILD_DIR=" HOLD_BIN "/.. " HOLD_SOURCE "/install.sh --prefix local"),
                Exits(0));
    open_to_accounts();
  }

  // The same life under either manager. `setup` defines `ctl`, and `as_user` for the holds.
  void expect_a_keepers_life(const std::string& setup) {
    write("scene", R"sh(
cd /mnt; cp -r local/. /usr/local; export BOX=/mnt PATH=/usr/local/bin:/mnt/bin:/usr/bin:/bin
printf '[keeper.npu]\nlinger = "0"\ncommand = "%s"\n' 'env >/mnt/env; ls -l /dev >/mnt/devices; BOX=/mnt exec /mnt/bin/job server stay' >/etc/hold.toml
)sh" + setup + R"sh(
show() { ctl show -P $1 hold-keeper@npu; }
serves() { until [ "$(grep -c 'start server' journal)" = $1 ] && [ "$(show StatusText)" = serving ]; do sleep 0.01; done; }
ctl enable --now hold-keeper@npu; serves 1
as_user hold npu -- job a; serves 2
kill -9 $(show MainPID); until [ $(show NRestarts) = 1 ]; do sleep 0.01; done; serves 3
as_user hold npu -- job b; serves 4
ctl restart hold-keeper@npu; serves 5
ctl stop hold-keeper@npu
echo "result $(show Result), $(as_user hold status npu)"
ls /dev | while read -r device; do grep -q " $device" devices || echo "hidden: $device"; done
)sh");
    const Output output = run("in-systemd scene");
    EXPECT_THAT(output, Exits(0));
    EXPECT_THAT(output.out,
                AllOf(HasSubstr("result success, npu: free\n"), Not(HasSubstr("hidden"))));
    EXPECT_THAT(starts(), ElementsAre("server", "a", "server", "server", "b", "server", "server"));
    EXPECT_THAT(read("env"), AllOf(HasSubstr("HOLD_ID"), Not(HasSubstr("NOTIFY_SOCKET")),
                                   Not(HasSubstr("WATCHDOG"))));
  }
};

TEST_F(Systemd, TheMetricsUnitCanWriteOnlyItsOwnDirectory) {
  write("scene", R"sh(
cd /mnt; cp -r local/. /usr/local; export PATH=/usr/local/bin:/usr/bin:/bin
mkdir -p /var/lib/prometheus/node-exporter /run/hold /etc/systemd/system/hold-metrics.service.d
printf '[Service]\nExecStartPost=-touch /var/lib/stray /run/hold/stray /dev/shm/stray\n' >/etc/systemd/system/hold-metrics.service.d/stray.conf
hold init --group 0 >/dev/null; systemctl daemon-reload; systemctl start hold-metrics.service
find /var/lib /run/hold /dev/shm -name stray
grep 'hold_readable{device="npu"}' /var/lib/prometheus/node-exporter/hold.prom)sh");
  EXPECT_THAT(run("in-systemd scene"), Prints("hold_readable{device=\"npu\"} 1\n"));
}

TEST_F(Systemd, TheSystemUnitStartsYieldsAndSurvivesAKill) {
  expect_a_keepers_life(R"sh(
systemd-sysusers /usr/local/lib/sysusers.d/hold.conf
# In here / is nobody's, which tmpfiles takes for an attack; so it gets a root of its own.
mkdir /run/root; cp -r /etc /run/root; systemd-tmpfiles --root /run/root --create - </usr/local/lib/tmpfiles.d/hold.conf
cp -a /run/root/run/hold /run; hold init
ctl() { systemctl "$@"; }; ctl daemon-reload
as_user() { setpriv --reuid 1000 --regid 1000 --groups fleethold "$@"; })sh");
}

TEST_F(Systemd, SoDoesTheUserUnit) {
  expect_a_keepers_life(R"sh(
echo user:x:1000:1000::/home/user:/bin/sh >>/etc/passwd; echo user:x:1000: >>/etc/group; chmod 1777 /dev/shm
install -d -o 1000 /home/user /run/user/1000; mkdir /run/bare; printf '[Unit]\n' | tee /run/bare/{basic,default}.target >/dev/null
export HOME=/home/user XDG_RUNTIME_DIR=/run/user/1000
as_user() { setpriv --reuid 1000 --regid 1000 --clear-groups "$@"; }
ctl() { as_user systemctl --user "$@"; }
printf '%s\n' [Service] User=user Delegate=yes Type=notify  'ExecStart=/lib/systemd/systemd --user' \
  "Environment=XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR SYSTEMD_UNIT_PATH=/run/bare:" >/run/units/user.service
systemctl daemon-reload; systemctl start user)sh");
}

TEST_F(Systemd, AUnitIsAServerThatSomethingElseRuns) {
  write("scene", R"sh(
cd /mnt; export BOX=/mnt PATH=/mnt/bin:/usr/bin:/bin HOME=/home
printf '[Service]\nEnvironment=BOX=/mnt\nExecStart=/mnt/bin/job server stay\nRestart=always\n' >/run/units/model.service; systemctl daemon-reload
hold-keeper npu --linger 0 --start 'systemctl start model' --stop 'systemctl stop model' &
until grep -q 'start server' journal; do sleep 0.01; done
hold npu -- sh -c 'job a; ! systemctl is-active model'
until [ $(grep -c 'start server' journal) = 2 ]; do sleep 0.01; done
kill -9 $!; hold npu -- job b
)sh");
  EXPECT_THAT(run("in-systemd scene"), Exits(0));
  EXPECT_THAT(starts(), ElementsAre("server", "a", "server", "b"));
}

using Notify = Box;

TEST_F(Notify, TheKeeperIsReadyBeforeItsModelAndFeedsTheWatchdog) {
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  sockaddr_un address{AF_UNIX, {}};
  path("notify").copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  start(
      "NOTIFY_SOCKET=$BOX/notify WATCHDOG_USEC=30000 hold-keeper npu --linger 0 --ready-cmd false "
      "-- job server stay");
  Lines said;
  await("three feeds", [&] {
    std::array<char, 256> message{};
    if (recv(fd, message.data(), message.size() - 1, 0) > 0) said.emplace_back(message.data());
    return std::ranges::count(said, "WATCHDOG=1") >= 3 &&
           std::ranges::count(said, "STATUS=starting") > 0;
  });
  close(fd);
  EXPECT_EQ(said[0], "READY=1");
  await_start("server");
  EXPECT_THAT(contents("/proc/" + std::to_string(pid_of("server")) + "/environ"),
              AllOf(HasSubstr("HOLD_ID"), Not(HasSubstr("NOTIFY_SOCKET"))));
}

}  // namespace
}  // namespace hold::test

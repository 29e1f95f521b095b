#include "support/box.hpp"

namespace hold::test {
namespace {

// nss_wrapper stands in for LDAP: only a dynamic program that asks the name services sees it.
class NameServices : public Box {
 protected:
  void SetUp() override {
    write("passwd", "carol:x:61001:61001::" + path("home") + ":/bin/sh\n");
    write("group", "directory-staff:x:61000:carol\n");
    write("hosts", "127.0.0.9 only-in-the-directory\n");
    env["LD_PRELOAD"] = "libnss_wrapper.so";
    env["NSS_WRAPPER_PASSWD"] = path("passwd");
    env["NSS_WRAPPER_GROUP"] = path("group");
    env["NSS_WRAPPER_HOSTS"] = path("hosts");
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0";
    env["NSS_WRAPPER_DISABLE_DEEPBIND"] = "1";  // ASan refuses it
    if (run("getent passwd carol").code != 0) GTEST_SKIP() << "needs libnss-wrapper";
  }
};

TEST_F(NameServices, GiveAnAccountItsNameAndItsGroups) {
  NEEDS_ACCOUNTS();
  write("hold.toml", "[class.staff]\naccounts = ['%directory-staff']\n");
  Child& hold = holder("a", as(kAlice) + "hold npu -p staff");
  EXPECT_EQ(status()["holders"][0]["user"], "carol");
  finish("a");
  EXPECT_THAT(hold.wait(), Exits(0));
  EXPECT_EQ(history()[0]["user"], "carol");
  EXPECT_THAT(run(as(kAlice) + "env -u HOME ONEBIT_HOLD_DIR=none hold paths npu").out,
              HasSubstr(path("home/NPU-QUEUE")));
  EXPECT_EQ(orphans(), "");
}

TEST_F(NameServices, GiveAHostItsAddress) {
  const std::string keeper = "hold-keeper npu --upstream 127.0.0.9:1 --listen ";
  EXPECT_THAT(run(keeper + "only-in-the-directory:1 -- true"), Exits(2, {"--upstream"}));
  EXPECT_THAT(run(keeper + "only-in-the-directory:1 -- true").err, Not(HasSubstr("cannot find")));
}

TEST_F(NameServices, AreNotAskedForALocalAccountAndAMissingProgramIsNamed) {
  NEEDS_ACCOUNTS();
  NEEDS_NAMESPACES();
  const std::string without_getent =
      R"(unshare -m sh -c 'mount --bind hold.toml /usr/bin/getent; exec "$@"' - )";
  EXPECT_THAT(run(without_getent + "hold npu -- true"), Prints(""));
  EXPECT_THAT(run(without_getent + as(kAlice) + "hold npu -- true"),
              Exits(0, {"getent is missing"}));
  EXPECT_EQ(history().back()["user"], "61001");
}

}  // namespace
}  // namespace hold::test

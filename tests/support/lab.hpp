#pragma once

#include "support/rig.hpp"

namespace hold::test {

// A box under fair order. Its limits are in hours and its jobs end when they are told to, so that
// no order rests on how fast the machine is.
class Lab : public Rig {
 protected:
  Lab() { run("umask 0; touch witness.npu witness.gpu witness.{0..4}"); }

  void fair_pool(int members, const std::string& more_keys = "") const {
    pool(members, "order = 'fair'\n" + more_keys +
                      "\n[device.npu]\norder = 'fair'\n[class.booker]\nmay_book = true");
  }

  // A waiter that has looked at the queue and found that it must wait.
  Child& waiting(const std::string& name, const std::string& hold) {
    Child& child = waiter(name, hold);
    child.await_saying("waiting for");
    return child;
  }

  // Labels, in the order of the queue.
  Lines in_line(const std::string& device) {
    Lines labels;
    const Json all = status(device);
    for (const Json& one : all["waiters"]) labels.push_back(one["label"]);
    return labels;
  }

  Json row_of(const std::string& label, const std::string& device = "gpu") {
    const Json all = status(device);
    for (const char* list : {"holders", "waiters"}) {
      for (const Json& one : all[list]) {
        if (one["label"] == label) return one;
      }
    }
    return {};
  }

  void await_empty_queues() const {
    await("empty queues", [&] { return tickets().empty() && tickets("fleet/gpu-queue").empty(); });
  }
};

}  // namespace hold::test

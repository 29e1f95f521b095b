#pragma once

#include <iterator>
#include <random>

namespace hold::chaos {

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  int below(int limit) { return static_cast<int>(engine_() % static_cast<unsigned>(limit)); }
  bool one_in(int times) { return below(times) == 0; }
  template <class Choices>
  auto any_of(const Choices& choices) {
    return *std::next(choices.begin(), below(static_cast<int>(choices.size())));
  }

 private:
  std::mt19937 engine_;
};

}  // namespace hold::chaos

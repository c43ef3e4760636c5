// Prints the FLOPs a second of a loop that only multiplies and adds, on every core: in fp32, and in bf16 or else 0.

#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "../../native/pairs.h"

constexpr long TURNS = 2'000'000;
constexpr int SUMS = LANES == 16 ? 24 : 12;

template <Arithmetic ARITHMETIC>
void spin() {
  Vector sums[SUMS] = {}, factor = splat(0);
  for (long turn = 0; turn < TURNS; turn++) {
    UNROLL for (int at = 0; at < SUMS; at++) {
      // So that the compiler shares no product among the sums.
      asm volatile("" : "+v"(factor));
      sums[at] = withProducts<ARITHMETIC>(sums[at], factor, factor);
    }
  }
  UNROLL for (int at = 0; at < SUMS; at++) asm volatile("" : : "v"(sums[at]));
}

double once(void (*work)(), int perLane) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads;
  while (threads.size() < std::thread::hardware_concurrency()) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return double(TURNS) * SUMS * LANES * perLane * threads.size() / time.count();
}

/** The best of many short tries, since a virtual machine's neighbours take their part. */
double flops(void (*work)(), int perLane) {
  double best = 0;
  for (int tries = 0; tries < 200; tries++) best = std::max(best, once(work, perLane));
  return best;
}

int main() {
  std::printf("[%g, %g]\n", flops(spin<Arithmetic::FLOATS>, 2), hasPairs() ? flops(spin<Arithmetic::PAIRS>, 4) : 0);
}

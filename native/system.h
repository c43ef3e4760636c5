// What the kernels need of the system: sleeping, working memory, and a way to fail. wasm/system.h is WebAssembly's.
#pragma once

#ifdef __wasm__
#include "../wasm/system.h"
#else

#include <sys/mman.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>

#include "simd.h"

#ifdef __aarch64__
constexpr std::uint64_t FLUSHES_DENORMALS = 1 << 24;
inline std::uint64_t floatMode() {
  std::uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void setFloatMode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
inline void pauseSpinning() { asm volatile("isb"); }
#else
constexpr std::uint64_t FLUSHES_DENORMALS = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
inline std::uint64_t floatMode() { return _mm_getcsr(); }
inline void setFloatMode(std::uint64_t mode) { _mm_setcsr(mode); }
inline void pauseSpinning() { _mm_pause(); }
#endif

/** Flushes denormals to zero while it lives, as TensorFlow's threads do: each would cost a hundred cycles. */
class FlushedDenormals {
 public:
  FlushedDenormals() { setFloatMode(before | FLUSHES_DENORMALS); }
  ~FlushedDenormals() { setFloatMode(before); }

 private:
  const std::uint64_t before = floatMode();
};

class Signal {
 public:
  template <class Condition>
  void await(const Condition& isMet) {
    using Clock = std::chrono::steady_clock;
    for (const auto end = Clock::now() + PATIENCE; Clock::now() < end; pauseSpinning()) {
      if (isMet()) return;
    }
    std::unique_lock<std::mutex> lock(mutex);
    changed.wait(lock, isMet);
  }

  void wake() {
    // Whoever has just found its condition unmet is asleep once the lock is free.
    { const std::lock_guard<std::mutex> lock(mutex); }
    changed.notify_all();
  }

 private:
  /** How long to spin: longer than TensorFlow takes between two kernels. */
  static constexpr std::chrono::microseconds PATIENCE{80};

  std::mutex mutex;
  std::condition_variable changed;
};

[[noreturn]] inline void fail() { throw std::bad_alloc(); }

template <class Work>
bool succeeds(const Work& work) {
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

constexpr Index HUGE_PAGE = 2 << 20;

/** They make the first touch of memory cheaper, and every later one. Many systems give them only when asked. */
inline void preferHugePages(void* memory, Index bytes) {
  if (bytes < HUGE_PAGE / 2) return;
  const Index start = reinterpret_cast<Index>(memory), first = start / HUGE_PAGE * HUGE_PAGE;
  madvise(reinterpret_cast<void*>(first), roundUp(start + bytes, HUGE_PAGE) - first, MADV_HUGEPAGE);
}

/** It raises `bytes` to what it gives. */
inline void* takePages(Index& bytes) {
  bytes = roundUp(bytes, bytes < HUGE_PAGE / 2 ? 4096 : HUGE_PAGE);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail();
  preferHugePages(memory, bytes);
  return memory;
}

inline void givePagesBack(void* memory, Index bytes) { munmap(memory, bytes); }

#endif

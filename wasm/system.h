// native/system.h for WebAssembly, which has no system. Its heap is here too, so that no C library needs threads.
#pragma once

#include <atomic>
#include <new>
#include <utility>

#include "../native/simd.h"

/** A page's main thread may not. */
inline thread_local bool maySleep = true;

class Signal {
 public:
  template <class Condition>
  void await(const Condition& isMet) {
    for (int turn = 0; turn < PATIENCE || !maySleep; turn += turn < PATIENCE) {
      if (isMet()) return;
    }
    sleepers++;
    for (int seen = changes; !isMet(); seen = changes) __builtin_wasm_memory_atomic_wait32(address(), seen, -1);
    sleepers--;
  }

  void wake() {
    changes++;
    if (sleepers > 0) __builtin_wasm_memory_atomic_notify(address(), -1);
  }

 private:
  /** Turns to spin for: longer than JavaScript takes between two kernels. */
  static constexpr int PATIENCE = 100'000;

  std::atomic<int> changes{0}, sleepers{0};

  int* address() { return reinterpret_cast<int*>(&changes); }
};

/** There are no exceptions. JavaScript catches the trap. */
[[noreturn]] inline void fail() { __builtin_trap(); }

template <class Work>
bool succeeds(const Work& work) {
  work();
  return true;
}

inline std::atomic<bool> isOutOfMemory{false};

/** Blocks are powers of two, and each thread keeps a list of the free ones of each size. */
namespace heap {

constexpr Index PAGE = 1 << 16, LEAST_BLOCK = 32, MOST_BLOCK = 1 << 30;

struct Free {
  Free* next;
};

inline thread_local Free* lists[32];

inline int sizeClass(Index bytes) { return 32 - __builtin_clz(std::max(bytes, LEAST_BLOCK) - 1); }

inline char* newPages(Index bytes) {
  const std::size_t first =
      bytes > 0 && bytes <= MOST_BLOCK ? __builtin_wasm_memory_grow(0, ceilDivide(bytes, PAGE)) : -1;
  if (first != std::size_t(-1)) return reinterpret_cast<char*>(first * PAGE);
  isOutOfMemory = true;
  fail();
}

}  // namespace heap

inline void givePagesBack(void* memory, Index bytes) {
  heap::Free*& list = heap::lists[heap::sizeClass(bytes)];
  list = new (memory) heap::Free{list};
}

/** It raises `bytes` to what it gives. */
inline void* takePages(Index& bytes) {
  if (bytes < 0 || bytes > heap::MOST_BLOCK) return heap::newPages(bytes);
  const int size = heap::sizeClass(bytes);
  bytes = Index{1} << size;
  if (!heap::lists[size]) {
    char* const pages = heap::newPages(bytes);
    for (Index at = 0; at < heap::PAGE; at += bytes) givePagesBack(pages + at, bytes);
  }
  return std::exchange(heap::lists[size], heap::lists[size]->next);
}

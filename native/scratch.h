// Working memory. Each thread keeps what it has used, since touching new pages costs more than most kernels do.
#pragma once

#include <sys/mman.h>

#include <deque>
#include <new>

#include "simd.h"

constexpr Index HUGE_PAGE = 2 << 20;

/** They make the first touch of memory cheaper, and every later one. Many systems give them only when asked. */
inline void preferHugePages(void* memory, Index bytes) {
  if (bytes < HUGE_PAGE / 2) return;
  const Index start = reinterpret_cast<Index>(memory), first = start / HUGE_PAGE * HUGE_PAGE;
  madvise(reinterpret_cast<void*>(first), roundUp(start + bytes, HUGE_PAGE) - first, MADV_HUGEPAGE);
}

/** Floats that hold anything at first. They are on a stack, so they end in the reverse of the order made. */
class Scratch {
 public:
  explicit Scratch(Index count) {
    if (depth == stack.size()) stack.emplace_back();
    Block& block = stack[depth];
    // A vector may be read or written past the end.
    const Index bytes = (count + LINE) * sizeof(float);
    if (block.bytes < bytes) block.grow(bytes);
    data = block.data;
    depth++;
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { depth--; }

  operator float*() const { return data; }

 private:
  struct Block {
    float* data = nullptr;
    Index bytes = 0;

    void grow(Index least) {
      const Index wanted = roundUp(least, least < HUGE_PAGE / 2 ? 4096 : HUGE_PAGE);
      void* memory = mmap(nullptr, wanted, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == MAP_FAILED) throw std::bad_alloc();
      preferHugePages(memory, wanted);
      release();
      data = static_cast<float*>(memory);
      bytes = wanted;
    }

    void release() {
      if (data) munmap(data, bytes);
    }

    ~Block() { release(); }
  };

  static inline thread_local std::deque<Block> stack;
  static inline thread_local std::size_t depth = 0;
  float* data;
};

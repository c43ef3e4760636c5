// Working memory. Each thread keeps what it has used, since touching new pages costs more than most kernels do.
#pragma once

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "simd.h"

constexpr Index HUGE_PAGE = 2 << 20;

/** Floats that hold anything at first. They are on a stack, so they end in the reverse of the order made. */
class Scratch {
 public:
  explicit Scratch(Index count) {
    if (depth == stack.size()) stack.emplace_back();
    Block& block = stack[depth++];
    // A vector may be read or written past the end.
    const Index bytes = (count + LINE) * sizeof(float);
    if (block.bytes < bytes) block.grow(bytes);
    data = block.data;
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { depth--; }

  operator float*() const { return data; }

 private:
  struct Block {
    float* data = nullptr;
    Index bytes = 0;

    void grow(Index least) {
      if (data) munmap(data, bytes);
      bytes = roundUp(least, least < HUGE_PAGE / 4 ? 4096 : HUGE_PAGE);
      void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == MAP_FAILED) {
        std::fputs("The machine ran out of memory. Use a smaller --batch-size or --size.\n", stderr);
        std::_Exit(2);
      }
      madvise(memory, bytes, MADV_HUGEPAGE);
      data = static_cast<float*>(memory);
    }
  };

  static inline thread_local std::vector<Block> stack;
  static inline thread_local std::size_t depth = 0;
  float* data;
};

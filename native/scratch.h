// Working memory. Each thread keeps what it has used, since touching new pages costs more than most kernels do.
#pragma once

#include <deque>

#include "elements.h"
#include "system.h"

/** Floats that hold anything at first. They are on a stack, so they end in the reverse of the order made. */
class Scratch {
 public:
  explicit Scratch(Index count) {
    if (depth == stack.size()) stack.emplace_back();
    Block& block = stack[depth];
    // A vector may be read or written past the end.
    const Index bytes = (count + LINE) * sizeof(float);
    if (std::size_t(block.bytes) < std::size_t(bytes)) block.grow(bytes);
    data = block.data;
    depth++;
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { depth--; }

  operator float*() const { return data; }
  operator Elements() const { return data; }

 private:
  struct Block {
    float* data = nullptr;
    Index bytes = 0;

    void grow(Index wanted) {
      void* memory = takePages(wanted);
      release();
      data = static_cast<float*>(memory);
      bytes = wanted;
    }

    void release() {
      if (data) givePagesBack(data, bytes);
    }

    ~Block() { release(); }
  };

  static inline thread_local std::deque<Block> stack;
  static inline thread_local std::size_t depth = 0;
  float* data;
};

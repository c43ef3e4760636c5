// The kernels of native/ as a WebAssembly module. src/backends/wasm/instance.ts calls it.

#include "../native/kernels.h"

#define EXPORTED(name) extern "C" __attribute__((export_name(#name)))

/** It holds a block's size, and keeps what follows aligned. */
constexpr Index HEADER = 16;

void* operator new(std::size_t length) {
  Index bytes = length + HEADER;
  char* const block = static_cast<char*>(takePages(bytes));
  *reinterpret_cast<Index*>(block) = bytes;
  return block + HEADER;
}

void operator delete(void* memory) noexcept {
  if (!memory) return;
  char* const block = static_cast<char*>(memory) - HEADER;
  givePagesBack(block, *reinterpret_cast<Index*>(block));
}

void* operator new[](std::size_t length) { return operator new(length); }
void operator delete[](void* memory) noexcept { operator delete(memory); }

EXPORTED(openPool) void openPool(Index threads, bool mayWait) {
  maySleep = mayWait;
  pool = new Pool{threads};
}

EXPORTED(serve) void serve() { pool->serve(); }

/** After a trap in `serve`. */
EXPORTED(abandonTask) void abandonTask() { pool->finishTask(false); }

EXPORTED(hasRunOutOfMemory) bool hasRunOutOfMemory() { return isOutOfMemory; }

/** The kernel; how many inputs, outputs and numbers follow; those; and the constants. */
EXPORTED(callKernel) void callKernel(const Index* words) {
  float* const* const inputs = reinterpret_cast<float* const*>(words + 4);
  float *const *const outputs = inputs + words[1], *const *const end = outputs + words[2];
  const Index* const numbers = reinterpret_cast<const Index*>(end);
  Call call{{inputs, outputs}, {outputs, end}, numbers, reinterpret_cast<const float*>(numbers + words[3])};
  KERNELS[words[0]](call);
}

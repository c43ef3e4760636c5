// One vector type, as wide as the instruction set that this file is compiled for.
#pragma once

#include <cstddef>
#include <cstdint>

using Index = std::ptrdiff_t;

#define INLINE __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 36")

#if defined(__wasm__) || defined(__aarch64__)
constexpr Index LANES = 4;
#elif defined(__AVX512F__)
constexpr Index LANES = 16;
#else
constexpr Index LANES = 8;
#endif

using Vector = float __attribute__((vector_size(LANES * sizeof(float))));
using Bits = std::uint32_t __attribute__((vector_size(sizeof(Vector))));

/** A bfloat16, which is the upper half of a float32. */
using Half = std::uint16_t;

/** Stands for a count of lanes that is known to be all of them. */
struct AllLanes {};

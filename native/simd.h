// Work on vectors. Each instruction set's file gives the same few functions, of which these need a word:
// - `atLeast` and `atMost` pass a NaN on;
// - `load` of some lanes, and `onlyLanes`, give zeros in the others;
// - `acrossLanes` combines a vector's lanes, half against half;
// - `interleave` takes lanes from two vectors in turn, and fills two.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>

#if defined(__wasm__) || defined(__aarch64__)
#include "simd_128.h"
#elif defined(__AVX512F__)
#include "simd_avx512.h"
#else
#include "simd_avx2.h"
#endif

/** Floats in a cache line. */
constexpr Index LINE = 16;

/** WebAssembly's compiler fuses the two only where it is told to. */
INLINE inline Vector multiplyAdd(Vector a, Vector b, Vector sum) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, sum);
#else
  return sum + a * b;
#endif
}

/** Calls `work(first, lanes)` for each vector of `count` floats. Only the last can be short. */
template <class Work>
INLINE inline void eachVector(Index count, const Work& work) {
  Index first = 0;
  for (; first + LANES <= count; first += LANES) work(first, AllLanes{});
  if (first < count) work(first, count - first);
}

/** The same, four vectors to a turn, for work so light that the loop itself would count. */
template <class Work>
INLINE inline void eachVectorUnrolled(Index count, const Work& work) {
  Index first = 0;
  for (; first + 4 * LANES <= count; first += 4 * LANES) {
    UNROLL for (int vector = 0; vector < 4; vector++) work(first + vector * LANES, AllLanes{});
  }
  eachVector(count - first, [&](Index at, auto lanes) INLINE { work(first + at, lanes); });
}

inline void fill(float* to, float value, Index count) {
  eachVector(count, [=](Index at, auto lanes) INLINE { store(to + at, splat(value), lanes); });
}

inline void addTo(float* to, const float* from, Index count) {
  eachVector(count, [=](Index at, auto lanes)
                        INLINE { store(to + at, load(to + at, lanes) + load(from + at, lanes), lanes); });
}

/** The greater, or NaN if either is. */
inline Vector maximum(Vector a, Vector b) { return (b > a) | (b != b) ? b : a; }

inline float sumOfLanes(Vector x) {
  return acrossLanes(x, [](Vector a, Vector b) INLINE { return a + b; });
}

inline Vector onlyLanes(Vector x, AllLanes) { return x; }

/** The sum of `term(at, lanes)` over a row's vectors. */
template <class Term>
INLINE inline float rowSum(Index count, const Term& term) {
  Vector sum{};
  eachVector(count, [&](Index at, auto lanes) INLINE { sum += onlyLanes(term(at, lanes), lanes); });
  return sumOfLanes(sum);
}

/** Of a square of `LANES` vectors. */
INLINE inline void transpose(Vector* rows) {
  // Interleaving the upper half with the lower turns the bits of an element's place by one.
  UNROLL for (int turned = 1; turned < LANES; turned *= 2) {
    Vector mixed[LANES];
    UNROLL for (int row = 0; row < LANES / 2; row++) interleave(mixed + 2 * row, rows[row], rows[row + LANES / 2]);
    UNROLL for (int row = 0; row < LANES; row++) rows[row] = mixed[row];
  }
}

/** Into the second-level cache. Any address will do. */
inline void prefetch([[maybe_unused]] const void* address) {
#ifndef __wasm__
  __builtin_prefetch(address, 0, 2);
  // Without this GCC finds that the function has no effect, and drops calls of it.
  asm volatile("");
#endif
}

constexpr Index ceilDivide(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index roundUp(Index a, Index unit) { return ceilDivide(a, unit) * unit; }

// One vector type, as wide as the instruction set that this file is compiled for.
#pragma once

#include <x86intrin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

using Index = std::int64_t;

#define INLINE __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 36")

#ifdef __AVX512F__
constexpr Index LANES = 16;
#define VECTOR_MATH(name) __asm__("_ZGVeN16" name)
#else
constexpr Index LANES = 8;
#define VECTOR_MATH(name) __asm__("_ZGVdN8" name)
#endif

using Vector = float __attribute__((vector_size(LANES * sizeof(float))));

/** Floats in a cache line. */
constexpr Index LINE = 16;

// glibc's libmvec.
Vector exponential(Vector) VECTOR_MATH("v_expf");
Vector logarithm(Vector) VECTOR_MATH("v_logf");
Vector power(Vector, Vector) VECTOR_MATH("vv_powf");

/** Stands for a count of lanes that is known to be all of them. */
struct AllLanes {};

#ifdef __AVX512F__
inline Vector splat(float value) { return _mm512_set1_ps(value); }
inline Vector squareRoot(Vector x) { return _mm512_sqrt_ps(x); }
inline Vector load(const float* from, AllLanes = {}) { return _mm512_loadu_ps(from); }
inline void store(float* to, Vector value, AllLanes = {}) { _mm512_storeu_ps(to, value); }
inline Vector load(const float* from, Index lanes) { return _mm512_maskz_loadu_ps((1u << lanes) - 1, from); }
inline void store(float* to, Vector value, Index lanes) { _mm512_mask_storeu_ps(to, (1u << lanes) - 1, value); }
#else
inline __m256i firstLanes(Index lanes) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
inline Vector splat(float value) { return _mm256_set1_ps(value); }
inline Vector squareRoot(Vector x) { return _mm256_sqrt_ps(x); }
inline Vector load(const float* from, AllLanes = {}) { return _mm256_loadu_ps(from); }
inline void store(float* to, Vector value, AllLanes = {}) { _mm256_storeu_ps(to, value); }
inline Vector load(const float* from, Index lanes) { return _mm256_maskload_ps(from, firstLanes(lanes)); }
inline void store(float* to, Vector value, Index lanes) { _mm256_maskstore_ps(to, firstLanes(lanes), value); }
#endif

/** Calls `work(first, lanes)` for each vector of `count` floats. Only the last can be short. */
template <class Work>
INLINE inline void eachVector(Index count, const Work& work) {
  Index first = 0;
  for (; first + LANES <= count; first += LANES) work(first, AllLanes{});
  if (first < count) work(first, count - first);
}

inline void copy(float* to, const float* from, Index count) {
  eachVector(count, [=](Index at, auto lanes) INLINE { store(to + at, load(from + at, lanes), lanes); });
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

/** Into the second-level cache. Any address will do. */
inline void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

constexpr Index ceilDivide(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index roundUp(Index a, Index unit) { return ceilDivide(a, unit) * unit; }

// One vector type, as wide as the instruction set that this file is compiled for.
#pragma once

#include <x86intrin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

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
inline Vector magnitude(Vector x) { return _mm512_abs_ps(x); }
// With the operands in this order, a NaN is passed on.
inline Vector atLeast(Vector x, float least) { return _mm512_max_ps(splat(least), x); }
inline Vector atMost(Vector x, float most) { return _mm512_min_ps(splat(most), x); }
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
inline Vector magnitude(Vector x) { return _mm256_andnot_ps(splat(-0.f), x); }
inline Vector atLeast(Vector x, float least) { return _mm256_max_ps(splat(least), x); }
inline Vector atMost(Vector x, float most) { return _mm256_min_ps(splat(most), x); }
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

/** Combines a vector's lanes, half against half. */
template <class Combine>
INLINE inline float acrossLanes(Vector x, const Combine& combine) {
#ifdef __AVX512F__
  x = combine(x, Vector(_mm512_shuffle_f32x4(x, x, 0x4e)));
  x = combine(x, Vector(_mm512_shuffle_f32x4(x, x, 0xb1)));
  x = combine(x, Vector(_mm512_permute_ps(x, 0x4e)));
  return combine(x, Vector(_mm512_permute_ps(x, 0xb1)))[0];
#else
  x = combine(x, Vector(_mm256_permute2f128_ps(x, x, 1)));
  x = combine(x, Vector(_mm256_permute_ps(x, 0x4e)));
  return combine(x, Vector(_mm256_permute_ps(x, 0xb1)))[0];
#endif
}

inline float sumOfLanes(Vector x) {
  return acrossLanes(x, [](Vector a, Vector b) INLINE { return a + b; });
}

/** With zeros past its first lanes. */
inline Vector onlyLanes(Vector x, AllLanes) { return x; }
inline Vector onlyLanes(Vector x, Index lanes) {
#ifdef __AVX512F__
  return _mm512_maskz_mov_ps((1u << lanes) - 1, x);
#else
  return _mm256_and_ps(x, _mm256_castsi256_ps(firstLanes(lanes)));
#endif
}

/** The sum of `term(at, lanes)` over a row's vectors. */
template <class Term>
INLINE inline float rowSum(Index count, const Term& term) {
  Vector sum{};
  eachVector(count, [&](Index at, auto lanes) INLINE { sum += onlyLanes(term(at, lanes), lanes); });
  return sumOfLanes(sum);
}

/** Of a square of `LANES` vectors. */
INLINE inline void transpose(Vector* rows) {
#ifdef __AVX512F__
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
#endif
  // Interleaving the upper half with the lower turns the bits of an element's place by one.
  UNROLL for (int turned = 1; turned < LANES; turned *= 2) {
    Vector mixed[LANES];
    UNROLL for (int row = 0; row < LANES / 2; row++) {
      const Vector a = rows[row], b = rows[row + LANES / 2];
#ifdef __AVX512F__
      mixed[2 * row] = _mm512_permutex2var_ps(a, low, b);
      mixed[2 * row + 1] = _mm512_permutex2var_ps(a, high, b);
#else
      mixed[2 * row] = _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
      mixed[2 * row + 1] = _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
#endif
    }
    UNROLL for (int row = 0; row < LANES; row++) rows[row] = mixed[row];
  }
}

/** Into the second-level cache. Any address will do. */
inline void prefetch(const void* address) {
  __builtin_prefetch(address, 0, 2);
  // Without this GCC finds that the function has no effect, and drops calls of it.
  asm volatile("");
}

inline void prefetch(const float* from, Index count) {
  for (Index at = 0; at < count; at += LINE) prefetch(from + at);
}

constexpr Index ceilDivide(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index roundUp(Index a, Index unit) { return ceilDivide(a, unit) * unit; }

// One vector type, as wide as the instruction set that this file is compiled for.
#pragma once

#ifdef __wasm__
#include <wasm_simd128.h>
#else
#include <x86intrin.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

using Index = std::ptrdiff_t;

#define INLINE __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 36")

#ifdef __wasm__
constexpr Index LANES = 4;
#elif defined(__AVX512F__)
constexpr Index LANES = 16;
#define VECTOR_MATH(name) __asm__("_ZGVeN16" name)
#else
constexpr Index LANES = 8;
#define VECTOR_MATH(name) __asm__("_ZGVdN8" name)
#endif

using Vector = float __attribute__((vector_size(LANES * sizeof(float))));

/** Floats in a cache line. */
constexpr Index LINE = 16;

#ifdef __wasm__
// Only small tensors need these. The activations have their own.
inline Vector exponential(Vector x) { return Vector{expf(x[0]), expf(x[1]), expf(x[2]), expf(x[3])}; }
inline Vector logarithm(Vector x) { return Vector{logf(x[0]), logf(x[1]), logf(x[2]), logf(x[3])}; }
inline Vector power(Vector x, Vector y) {
  return Vector{powf(x[0], y[0]), powf(x[1], y[1]), powf(x[2], y[2]), powf(x[3], y[3])};
}
#else
// glibc's libmvec.
Vector exponential(Vector) VECTOR_MATH("v_expf");
Vector logarithm(Vector) VECTOR_MATH("v_logf");
Vector power(Vector, Vector) VECTOR_MATH("vv_powf");
#endif

/** WebAssembly's compiler fuses the two only where it is told to. */
INLINE inline Vector multiplyAdd(Vector a, Vector b, Vector sum) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, sum);
#else
  return sum + a * b;
#endif
}

/** Stands for a count of lanes that is known to be all of them. */
struct AllLanes {};

#ifdef __wasm__
inline Vector splat(float value) { return Vector(wasm_f32x4_splat(value)); }
inline Vector squareRoot(Vector x) { return Vector(wasm_f32x4_sqrt(v128_t(x))); }
inline Vector magnitude(Vector x) { return Vector(wasm_f32x4_abs(v128_t(x))); }
inline Vector atLeast(Vector x, float least) { return Vector(wasm_f32x4_pmax(v128_t(x), wasm_f32x4_splat(least))); }
inline Vector atMost(Vector x, float most) { return Vector(wasm_f32x4_pmin(v128_t(x), wasm_f32x4_splat(most))); }
inline Vector load(const float* from, AllLanes = {}) { return Vector(wasm_v128_load(from)); }
inline void store(float* to, Vector value, AllLanes = {}) { wasm_v128_store(to, v128_t(value)); }
inline Vector load(const float* from, Index lanes) {
  if (lanes >= LANES) return load(from);
  return Vector{lanes > 0 ? from[0] : 0, lanes > 1 ? from[1] : 0, lanes > 2 ? from[2] : 0, 0};
}
inline void store(float* to, Vector value, Index lanes) {
  UNROLL for (int lane = 0; lane < LANES; lane++) {
    if (lane < lanes) to[lane] = value[lane];
  }
}
#elif defined(__AVX512F__)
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
#ifdef __wasm__
  x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
  return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2))[0];
#elif defined(__AVX512F__)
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
#ifdef __wasm__
  return Vector{0, 1, 2, 3} < float(lanes) ? x : Vector{};
#elif defined(__AVX512F__)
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
#ifdef __wasm__
      mixed[2 * row] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
      mixed[2 * row + 1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
#elif defined(__AVX512F__)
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
inline void prefetch([[maybe_unused]] const void* address) {
#ifndef __wasm__
  __builtin_prefetch(address, 0, 2);
  // Without this GCC finds that the function has no effect, and drops calls of it.
  asm volatile("");
#endif
}

inline void prefetch(const float* from, Index count) {
  for (Index at = 0; at < count; at += LINE) prefetch(from + at);
}

constexpr Index ceilDivide(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index roundUp(Index a, Index unit) { return ceilDivide(a, unit) * unit; }

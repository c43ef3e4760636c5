#pragma once

#include <x86intrin.h>

#include "vector.h"

// glibc's libmvec.
Vector exponential(Vector) __asm__("_ZGVeN16v_expf");
Vector logarithm(Vector) __asm__("_ZGVeN16v_logf");
Vector power(Vector, Vector) __asm__("_ZGVeN16vv_powf");

inline __mmask16 firstLanes(Index lanes) { return (1u << lanes) - 1; }

inline Vector splat(float value) { return _mm512_set1_ps(value); }
inline Vector squareRoot(Vector x) { return _mm512_sqrt_ps(x); }
inline Vector magnitude(Vector x) { return _mm512_abs_ps(x); }
inline Vector atLeast(Vector x, float least) { return _mm512_max_ps(splat(least), x); }
inline Vector atMost(Vector x, float most) { return _mm512_min_ps(splat(most), x); }
inline Vector onlyLanes(Vector x, Index lanes) { return _mm512_maskz_mov_ps(firstLanes(lanes), x); }

inline Vector load(const float* from, AllLanes = {}) { return _mm512_loadu_ps(from); }
inline Vector load(const float* from, Index lanes) { return _mm512_maskz_loadu_ps(firstLanes(lanes), from); }
inline void store(float* to, Vector value, AllLanes = {}) { _mm512_storeu_ps(to, value); }
inline void store(float* to, Vector value, Index lanes) { _mm512_mask_storeu_ps(to, firstLanes(lanes), value); }

inline Vector widened(__m256i halves) { return Vector(Bits(_mm512_cvtepu16_epi32(halves)) << 16); }
inline __m256i upperHalves(Bits bits) { return _mm512_cvtepi32_epi16(__m512i(bits >> 16)); }
inline Vector load(const Half* from, AllLanes = {}) { return widened(_mm256_loadu_si256((const __m256i*)from)); }
inline Vector load(const Half* from, Index lanes) { return widened(_mm256_maskz_loadu_epi16(firstLanes(lanes), from)); }
inline void storeUpperHalves(Half* to, Bits bits, AllLanes) { _mm256_storeu_si256((__m256i*)to, upperHalves(bits)); }
inline void storeUpperHalves(Half* to, Bits bits, Index lanes) {
  _mm256_mask_storeu_epi16(to, firstLanes(lanes), upperHalves(bits));
}

template <class Combine>
INLINE inline float acrossLanes(Vector x, const Combine& combine) {
  x = combine(x, Vector(_mm512_shuffle_f32x4(x, x, 0x4e)));
  x = combine(x, Vector(_mm512_shuffle_f32x4(x, x, 0xb1)));
  x = combine(x, Vector(_mm512_permute_ps(x, 0x4e)));
  return combine(x, Vector(_mm512_permute_ps(x, 0xb1)))[0];
}

INLINE inline void interleave(Vector* to, Vector a, Vector b) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  to[0] = _mm512_permutex2var_ps(a, low, b);
  to[1] = _mm512_permutex2var_ps(a, _mm512_add_epi32(low, _mm512_set1_epi32(8)), b);
}

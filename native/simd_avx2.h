#pragma once

#include <x86intrin.h>

#include "vector.h"

// glibc's libmvec.
Vector exponential(Vector) __asm__("_ZGVdN8v_expf");
Vector logarithm(Vector) __asm__("_ZGVdN8v_logf");
Vector power(Vector, Vector) __asm__("_ZGVdN8vv_powf");

inline __m256i firstLanes(Index lanes) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

inline Vector splat(float value) { return _mm256_set1_ps(value); }
inline Vector squareRoot(Vector x) { return _mm256_sqrt_ps(x); }
inline Vector magnitude(Vector x) { return _mm256_andnot_ps(splat(-0.f), x); }
inline Vector atLeast(Vector x, float least) { return _mm256_max_ps(splat(least), x); }
inline Vector atMost(Vector x, float most) { return _mm256_min_ps(splat(most), x); }
inline Vector onlyLanes(Vector x, Index lanes) { return _mm256_and_ps(x, _mm256_castsi256_ps(firstLanes(lanes))); }

inline Vector load(const float* from, AllLanes = {}) { return _mm256_loadu_ps(from); }
inline Vector load(const float* from, Index lanes) { return _mm256_maskload_ps(from, firstLanes(lanes)); }
inline void store(float* to, Vector value, AllLanes = {}) { _mm256_storeu_ps(to, value); }
inline void store(float* to, Vector value, Index lanes) { _mm256_maskstore_ps(to, firstLanes(lanes), value); }

/** The broadcast is part of the load, which leaves one instruction where widening and shifting would be two. */
inline Vector load(const Half* from, AllLanes = {}) {
  const __m256i places = _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706,  //
                                           -1, 0x908, -1, 0xb0a, -1, 0xd0c, -1, 0xf0e);
  return Vector(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)from)), places));
}

inline void storeUpperHalves(Half* to, Bits bits, AllLanes) {
  const __m256i packed = _mm256_shuffle_epi8(__m256i(bits), _mm256_set1_epi64x(0x0f0e0b0a07060302));
  _mm_storeu_si128((__m128i*)to, _mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0x08)));
}

template <class Combine>
INLINE inline float acrossLanes(Vector x, const Combine& combine) {
  x = combine(x, Vector(_mm256_permute2f128_ps(x, x, 1)));
  x = combine(x, Vector(_mm256_permute_ps(x, 0x4e)));
  return combine(x, Vector(_mm256_permute_ps(x, 0xb1)))[0];
}

INLINE inline void interleave(Vector* to, Vector a, Vector b) {
  to[0] = _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
  to[1] = _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

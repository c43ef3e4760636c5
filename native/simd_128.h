// NEON and WebAssembly. Neither has masks, or a library of vector functions that every system ships.
#pragma once

#include <cmath>

#include "vector.h"

#ifdef __wasm__
#include <wasm_simd128.h>

inline Vector squareRoot(Vector x) { return Vector(wasm_f32x4_sqrt(v128_t(x))); }
inline Vector magnitude(Vector x) { return Vector(wasm_f32x4_abs(v128_t(x))); }
inline Vector atLeast(Vector x, float least) { return Vector(wasm_f32x4_pmax(v128_t(x), wasm_f32x4_splat(least))); }
inline Vector atMost(Vector x, float most) { return Vector(wasm_f32x4_pmin(v128_t(x), wasm_f32x4_splat(most))); }
inline Vector load(const float* from, AllLanes = {}) { return Vector(wasm_v128_load(from)); }
inline void store(float* to, Vector value, AllLanes = {}) { wasm_v128_store(to, v128_t(value)); }
#else
#include <arm_neon.h>

inline Vector squareRoot(Vector x) { return vsqrtq_f32(x); }
inline Vector magnitude(Vector x) { return vabsq_f32(x); }
inline Vector atLeast(Vector x, float least) { return vmaxq_f32(x, vdupq_n_f32(least)); }
inline Vector atMost(Vector x, float most) { return vminq_f32(x, vdupq_n_f32(most)); }
inline Vector load(const float* from, AllLanes = {}) { return vld1q_f32(from); }
inline void store(float* to, Vector value, AllLanes = {}) { vst1q_f32(to, value); }
inline Vector load(const Half* from, AllLanes = {}) { return Vector(vshll_n_u16(vld1_u16(from), 16)); }
inline void storeUpperHalves(Half* to, Bits bits, AllLanes) { vst1_u16(to, vshrn_n_u32(uint32x4_t(bits), 16)); }
#endif

// Only small tensors need these. The activations have their own.
inline Vector exponential(Vector x) { return Vector{expf(x[0]), expf(x[1]), expf(x[2]), expf(x[3])}; }
inline Vector logarithm(Vector x) { return Vector{logf(x[0]), logf(x[1]), logf(x[2]), logf(x[3])}; }
inline Vector power(Vector x, Vector y) {
  return Vector{powf(x[0], y[0]), powf(x[1], y[1]), powf(x[2], y[2]), powf(x[3], y[3])};
}

inline Vector splat(float value) { return Vector{value, value, value, value}; }
inline Vector onlyLanes(Vector x, Index lanes) { return Vector{0, 1, 2, 3} < float(lanes) ? x : Vector{}; }

inline Vector load(const float* from, Index lanes) {
  if (lanes >= LANES) return load(from);
  return Vector{lanes > 0 ? from[0] : 0, lanes > 1 ? from[1] : 0, lanes > 2 ? from[2] : 0, 0};
}

inline void store(float* to, Vector value, Index lanes) {
  UNROLL for (int lane = 0; lane < LANES; lane++) {
    if (lane < lanes) to[lane] = value[lane];
  }
}

template <class Combine>
INLINE inline float acrossLanes(Vector x, const Combine& combine) {
  x = combine(x, Vector{x[2], x[3], x[0], x[1]});
  return combine(x, Vector{x[1], x[0], x[3], x[2]})[0];
}

INLINE inline void interleave(Vector* to, Vector a, Vector b) {
#ifdef __wasm__
  to[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  to[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
#else
  to[0] = vzip1q_f32(a, b);
  to[1] = vzip2q_f32(a, b);
#endif
}

// Activations and their slopes. They are inlined, since a call into libmvec costs as much as the arithmetic.
#pragma once

#include "simd.h"

constexpr float LOG2_E = 1.44269504f;

/** Within 2e-7, for an exponent of at most 127. It goes no lower than the least normal number. */
INLINE inline Vector powerOfTwo(Vector exponent) {
  // Adding this leaves a whole number, and the exponent's bias, in the low bits.
  constexpr float ROUNDER = 0x1.8p23f + 127;
  const Vector x = atLeast(exponent, -126), shifted = x + ROUNDER, rest = x - (shifted - ROUNDER);
  // The polynomial whose greatest relative error is least, from -1/2 to 1/2.
  Vector sum = splat(0.00132647274f);
  UNROLL for (const float term : {0.00967151297f, 0.0555073375f, 0.240222421f, 0.693146978f, 1.f}) sum =
      sum * rest + term;
  return sum * Vector(Bits(shifted) << 23);
}

/** 1 over the sigmoid. */
INLINE inline Vector inverseGate(Vector x) { return 1 + powerOfTwo(atMost(x * -LOG2_E, 127)); }

/** The standard normal distribution at x, by the formula for `erf` in src/graph/functions.ts. */
struct Normal {
  Vector below, density;

  INLINE explicit Normal(Vector x) {
    const Vector bell = powerOfTwo(x * x * (-LOG2_E / 2)), t = 1 / (magnitude(x) * 0.231641888f + 1);
    Vector tail = t * 0.5307027145f;
    UNROLL for (const float term : {-0.7265760135f, 0.7107068705f, -0.142248368f, 0.127414796f}) tail =
        (tail + term) * t;
    tail *= bell;
    below = x < 0 ? tail : 1 - tail;
    density = bell * 0.39894228f;
  }
};

INLINE inline Vector gelu(Vector x) { return x * Normal(x).below; }

INLINE inline Vector geluSlope(Vector x) {
  const Normal normal(x);
  return normal.below + x * normal.density;
}

INLINE inline Vector silu(Vector x) { return x / inverseGate(x); }

INLINE inline Vector siluSlope(Vector x) {
  const Vector gate = 1 / inverseGate(x);
  return gate * (x * (1 - gate) + 1);
}

INLINE inline Vector hardSwish(Vector x) { return x * atMost(atLeast(x * (1 / 6.f) + 0.5f, 0), 1); }

INLINE inline Vector hardSwishSlope(Vector x) { return x <= -3 ? Vector{} : x >= 3 ? splat(1) : x * (1 / 3.f) + 0.5f; }

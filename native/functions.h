// Activations and their slopes. They are inlined, since a call into libmvec costs as much as the arithmetic.
#pragma once

#include "simd.h"

/** Selects rather than clamps, so that a NaN is passed on and shows in the loss. */
INLINE inline Vector within(Vector x, float least, float most) {
  return x < least ? splat(least) : x > most ? splat(most) : x;
}

/** e to the x, within two units of the last place, and held between float32's least and greatest normal powers. */
INLINE inline Vector boundedExp(Vector given) {
  using Bits = std::uint32_t __attribute__((vector_size(sizeof(Vector))));
  // Adding this leaves a whole number, and the exponent's bias, in the low bits.
  constexpr float ROUNDER = 0x1.8p23f + 127;
  const Vector x = within(given, -87, 88), shifted = x * 1.44269504f + ROUNDER, twos = shifted - ROUNDER;
  const Vector rest = x - twos * 0.693359375f + twos * 2.12194440e-4f;
  Vector sum = splat(1 / 720.f);
  UNROLL for (const float term : {1 / 120.f, 1 / 24.f, 1 / 6.f, 0.5f, 1.f, 1.f}) sum = sum * rest + term;
  return sum * Vector(Bits(shifted) << 23);
}

/** The standard normal distribution at x, by the formula for `erf` in src/graph/functions.ts. */
struct Normal {
  Vector below, density;

  INLINE explicit Normal(Vector x) {
    const Vector bell = boundedExp(x * x * -0.5f), t = 1 / ((x < 0 ? -x : x) * 0.231641888f + 1);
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

INLINE inline Vector silu(Vector x) { return x / (1 + boundedExp(-x)); }

INLINE inline Vector siluSlope(Vector x) {
  const Vector gate = 1 / (1 + boundedExp(-x));
  return gate * (x * (1 - gate) + 1);
}

INLINE inline Vector hardSwish(Vector x) { return x * within(x * (1 / 6.f) + 0.5f, 0, 1); }

INLINE inline Vector hardSwishSlope(Vector x) { return x <= -3 ? Vector{} : x >= 3 ? splat(1) : x * (1 / 3.f) + 0.5f; }

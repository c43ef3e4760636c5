// A tensor holds float32, or in mixed precision bfloat16. Kernels widen what they load, and round what they store.
#pragma once

#include <type_traits>

#include "simd.h"

#ifdef __wasm__
constexpr bool STORES_HALVES = false;
#else
constexpr bool STORES_HALVES = true;

#ifndef __AVX512F__
// Only AVX-512 has masks for 16 bits. These are rare, and would bloat each loop that ends in one.
__attribute__((noinline)) inline Vector load(const Half* from, Index lanes) {
  Half some[LANES] = {};
  std::copy_n(from, lanes, some);
  return load(some);
}

__attribute__((noinline)) inline void storeUpperHalves(Half* to, Bits bits, Index lanes) {
  for (Index lane = 0; lane < lanes; lane++) to[lane] = bits[lane] >> 16;
}
#endif

/**
 * To the nearest, and to even on a tie, which half of all sums of two such numbers are. This is Veltkamp's splitting,
 * in half the instructions that the bits would take. An infinity, and whatever is past 2¹¹², becomes a NaN: either is
 * an overflow to the loss scale.
 */
template <class Lanes = AllLanes>
INLINE inline void store(Half* to, Vector value, Lanes lanes = {}) {
  // The product is exact, so it makes no difference whether the compiler fuses it.
  const Vector large = value * 0x1p16f + value;
  storeUpperHalves(to, Bits(large - (large - value)), lanes);
}
#endif

/** A pointer into a tensor of either type. */
class Elements {
 public:
  Elements() = default;
  Elements(const void* address, bool isHalf) : address(static_cast<char*>(const_cast<void*>(address))), half(isHalf) {}
  Elements(const float* address) : Elements(address, false) {}

  bool isHalf() const { return STORES_HALVES && half; }
  Index width() const { return isHalf() ? sizeof(Half) : sizeof(float); }
  explicit operator bool() const { return address; }

  Elements operator+(Index count) const { return {address + count * width(), isHalf()}; }

  template <class Element>
  Element* as() const {
    return reinterpret_cast<Element*>(address);
  }

  /** For what is never stored in 16 bits: weights, statistics and sums. src/backends/cpu/halves.ts sees to that. */
  float* floats() const {
    if (isHalf()) __builtin_trap();
    return as<float>();
  }

  /** Calls `use` with the plain pointer, so that a loop is compiled for each type. */
  template <class Use>
  INLINE auto visit(const Use& use) const {
    if constexpr (STORES_HALVES) {
      if (half) return use(as<Half>());
    }
    return use(as<float>());
  }

 private:
  char* address = nullptr;
  bool half = false;
};

/** What a pointer that `visit` gave points at. */
template <class Pointer>
using ElementOf = std::remove_pointer_t<Pointer>;

/** Each of these asks for the type again. That is cheap where a vector takes more work than to move it. */
template <class Lanes = AllLanes>
INLINE inline Vector load(Elements from, Lanes lanes = {}) {
  return from.visit([=](auto* typed) INLINE { return load(typed, lanes); });
}

template <class Lanes = AllLanes>
INLINE inline void store(Elements to, Vector value, Lanes lanes = {}) {
  to.visit([=](auto* typed) INLINE { store(typed, value, lanes); });
}

template <class To, class From>
INLINE inline void copy(To* to, const From* from, Index count) {
  eachVectorUnrolled(count, [=](Index at, auto lanes) INLINE { store(to + at, load(from + at, lanes), lanes); });
}

inline void copy(Elements to, Elements from, Index count) {
  if (to.isHalf() && from.isHalf()) std::copy_n(from.as<Half>(), count, to.as<Half>());
  else if (to.isHalf()) to.visit([=](auto* typed) { copy(typed, from.floats(), count); });
  else from.visit([=](auto* typed) { copy(to.floats(), typed, count); });
}

inline void copyRows(float* to, Index toStride, Elements source, Index stride, Index rows, Index length) {
  source.visit([=](const auto* from) {
    for (Index row = 0; row < rows; row++) copy(to + row * toStride, from + row * stride, length);
  });
}

/** Where they lie if they are floats, and else widened into `room`. */
INLINE inline const float* asFloats(Elements from, float* room, Index count) {
  if (!from.isHalf()) return from.floats();
  copy(room, from, count);
  return room;
}

INLINE inline void prefetch(Elements from, Index count) {
  const char* const end = (from + count).as<char>();
  for (const char* line = from.as<char>(); line < end; line += LINE * sizeof(float)) prefetch(line);
}

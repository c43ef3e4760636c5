// Products in bfloat16, summed in float32. Two numbers share a float's bits, and one instruction multiplies both. A
// sum's terms are paired with those half its length further on, so that pairing moves nothing across lanes.
#pragma once

#include "elements.h"

/** `PORTABLE_PAIRS` does with floats what the instruction does, so that any processor can test the rest. */
enum class Arithmetic { FLOATS, PAIRS, PORTABLE_PAIRS };

// A compiler that has the header has an assembler that knows the instruction.
#if defined(__AVX512F__) && __has_include(<avx512bf16intrin.h>)
#include <cpuid.h>
#define ASSEMBLES_PAIRS true
inline bool hasPairs() {
  unsigned features = 0, unused;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && (features & bit_AVX512BF16);
}
#else
#define ASSEMBLES_PAIRS false
inline bool hasPairs() { return false; }
#endif

constexpr std::uint32_t UPPER_HALF = 0xffff0000, ROUNDING = 0x8000;

/** Each to the nearest, and away from zero on a tie. */
inline Vector paired(Vector first, Vector second) {
  return Vector((Bits(first) + ROUNDING) >> 16 | ((Bits(second) + ROUNDING) & UPPER_HALF));
}

template <Arithmetic ARITHMETIC>
INLINE inline Vector withProducts(Vector sum, Vector a, Vector b) {
  if constexpr (ARITHMETIC == Arithmetic::FLOATS) return multiplyAdd(a, b, sum);
#if ASSEMBLES_PAIRS
  if constexpr (ARITHMETIC == Arithmetic::PAIRS) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#endif
  return sum + Vector(Bits(a) & UPPER_HALF) * Vector(Bits(b) & UPPER_HALF) +
         Vector(Bits(a) << 16) * Vector(Bits(b) << 16);
}

constexpr Index pairsIn(Index count) { return ceilDivide(count, 2); }

/** The upper rows with the lower ones. It writes whole vectors. */
template <class Element>
void pairRows(float* to, Index toStride, const Element* from, Index stride, Index rows, Index columns) {
  const Index half = pairsIn(rows);
  for (Index row = 0; row < half; row++, to += toStride, from += stride) {
    const bool hasPartner = row + half < rows;
    eachVector(columns, [=](Index at, auto lanes) INLINE {
      store(to + at, paired(load(from + at, lanes), hasPartner ? load(from + half * stride + at, lanes) : Vector{}));
    });
  }
}

/** The left columns with the right ones. It writes whole vectors. */
template <class Element>
void pairColumns(float* to, Index toStride, const Element* from, Index stride, Index rows, Index columns) {
  const Index half = pairsIn(columns), partners = columns - half;
  for (Index row = 0; row < rows; row++, to += toStride, from += stride) {
    Index at = 0;
    for (; at + LANES <= partners; at += LANES) store(to + at, paired(load(from + at), load(from + half + at)));
    if (at < half) store(to + at, paired(load(from + at, half - at), load(from + half + at, partners - at)));
  }
}

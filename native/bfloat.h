// The arithmetic of a sum over MPI, which has no 16-bit floats. bfloat16 has float32's range, so nothing overflows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

/** One library serves every processor, and SSE2 alone has no quick way to pack. */
#if defined(__x86_64__) && !defined(__clang__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

using Half = std::uint16_t;

inline float widened(Half half) {
  const std::uint32_t bits = std::uint32_t{half} << 16;
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/** To the nearest, and to even on a tie. */
inline Half narrowed(float value) {
  std::uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return (value == value ? bits + 0x7fff + (bits >> 16 & 1) : 0x7fc00000) >> 16;
}

FOR_EACH_PROCESSOR static void narrow(const float* from, Half* to, std::size_t count) {
  for (std::size_t i = 0; i < count; i++) to[i] = narrowed(from[i]);
}

FOR_EACH_PROCESSOR static void widen(const Half* from, float* to, std::size_t count) {
  for (std::size_t i = 0; i < count; i++) to[i] = widened(from[i]);
}

FOR_EACH_PROCESSOR static void addUp(const float* first, const float* second, float* sum, std::size_t count) {
  for (std::size_t i = 0; i < count; i++) sum[i] = first[i] + second[i];
}

FOR_EACH_PROCESSOR static void addUp(const float* first, const Half* second, float* sum, std::size_t count) {
  for (std::size_t i = 0; i < count; i++) sum[i] = first[i] + widened(second[i]);
}

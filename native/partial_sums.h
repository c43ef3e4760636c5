#pragma once

#include "scratch.h"
#include "threads.h"

/** Copies of a result, one for each task that sums a part of the pixels. They are added in a fixed order. */
class PartialSums {
 public:
  PartialSums(float* result, Index size, Index count)
      : result(result), size(size), count(count), others((count - 1) * size) {}

  float* operator[](Index part) const { return part == 0 ? result : others + (part - 1) * size; }

  void addUp() const {
    if (count == 1) return;
    constexpr Index RUN = 1024;
    inRanges(ceilDivide(size, RUN), RUN * count, [&](Range runs) {
      for (Index at = runs.first * RUN; at < runs.end * RUN; at += RUN) {
        for (Index part = 1; part < count; part++) addTo(result + at, (*this)[part] + at, std::min(RUN, size - at));
      }
    });
  }

 private:
  float* const result;
  const Index size, count;
  const Scratch others;
};

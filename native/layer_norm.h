// Layer norm, both ways. A row stays in the first-level cache, so its statistics are worked out twice rather than
// stored.
#pragma once

#include <cmath>

#include "call.h"
#include "partial_sums.h"

struct NormalisedRow {
  const float* x;
  float mean, inverse;

  INLINE NormalisedRow(const float* x, Index count, float epsilon) : x(x) {
    mean = rowSum(count, [=](Index at, auto lanes) INLINE { return load(x + at, lanes); }) / count;
    const float squares = rowSum(count, [&](Index at, auto lanes) INLINE {
      const Vector deviation = load(x + at, lanes) - mean;
      return deviation * deviation;
    });
    inverse = 1 / std::sqrt(squares / count + epsilon);
  }

  template <class Lanes>
  INLINE Vector operator()(Index at, Lanes lanes) const {
    return (load(x + at, lanes) - mean) * inverse;
  }
};

/** How far ahead rows are fetched, in elements. */
constexpr Index ROWS_AHEAD = 1024;

/** x, scale, shift → y */
inline void layerNorm(Call& call) {
  const Index rows = call.next(), channels = call.next();
  const float epsilon = call.nextConstant();
  const Elements x = call.inputs[0];
  const float *const scale = call.inputs[1].floats(), *const shift = call.inputs[2].floats();
  inRanges(rows, channels, [&](Range range) {
    const Scratch room(channels);
    for (Index start = range.first * channels; start < range.end * channels; start += channels) {
      const Elements y = call.outputs[0] + start;
      prefetch(x + start + ROWS_AHEAD, channels);
      const NormalisedRow row(asFloats(x + start, room, channels), channels, epsilon);
      eachVector(channels, [&](Index at, auto lanes) INLINE {
        store(y + at, row(at, lanes) * load(scale + at, lanes) + load(shift + at, lanes), lanes);
      });
    }
  });
}

/** dy, x, scale → dx, dscale, dshift */
inline void layerNormGradient(Call& call) {
  constexpr Index MOST_ROWS_IN_SUM = 2048;
  const Index rows = call.next(), channels = call.next();
  const float epsilon = call.nextConstant();
  const float* const scale = call.inputs[2].floats();
  const Index least = std::min(2 * enoughTasks(), rows * channels / LEAST_TASK);
  const Parts shares(rows, 1, std::max(least, ceilDivide(rows, MOST_ROWS_IN_SUM)));
  const PartialSums dscales(call.outputs[1].floats(), channels, shares.count),
      dshifts(call.outputs[2].floats(), channels, shares.count);
  inParallel(shares.count, [&](Index share) {
    // The threads' sums lie side by side, and would share cache lines.
    const Scratch dscale(channels), dshift(channels), ofDy(channels), ofX(channels);
    fill(dscale, 0, channels);
    fill(dshift, 0, channels);
    for (Index start = shares[share].first * channels; start < shares[share].end * channels; start += channels) {
      prefetch(call.inputs[0] + start + ROWS_AHEAD, channels);
      prefetch(call.inputs[1] + start + ROWS_AHEAD, channels);
      const float* const dy = asFloats(call.inputs[0] + start, ofDy, channels);
      const NormalisedRow row(asFloats(call.inputs[1] + start, ofX, channels), channels, epsilon);
      const Elements dx = call.outputs[0] + start;
      Vector sum{}, weighted{};
      eachVector(channels, [&](Index at, auto lanes) INLINE {
        const Vector gradient = load(dy + at, lanes), normalised = row(at, lanes);
        store(dscale + at, load(dscale + at, lanes) + gradient * normalised, lanes);
        store(dshift + at, load(dshift + at, lanes) + gradient, lanes);
        sum += gradient * load(scale + at, lanes);
        weighted += gradient * load(scale + at, lanes) * normalised;
      });
      const float offset = sumOfLanes(sum) / channels, slope = sumOfLanes(weighted) / channels;
      eachVector(channels, [&](Index at, auto lanes) INLINE {
        store(dx + at, (load(dy + at, lanes) * load(scale + at, lanes) - offset - row(at, lanes) * slope) * row.inverse,
              lanes);
      });
    }
    copy(dscales[share], dscale, channels);
    copy(dshifts[share], dshift, channels);
  });
  dscales.addUp();
  dshifts.addUp();
}

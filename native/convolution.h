// Chooses how a convolution is done, and brings its filter into the form for that.
#pragma once

#include "depthwise.h"
#include "matmul.h"
#include "patches.h"
#include "winograd.h"

inline bool isDepthwise(const Window& window) {
  return window.groups > 1 && window.groups == window.x.channels && window.groups == window.y.channels;
}

/** Groups narrower than a vector are merged, as one group whose filter has zeros between them. */
struct MergedGroups {
  const Window& window;
  const Index ownInputs = window.x.channels / window.groups, ownOutputs = window.y.channels / window.groups;
  const Index factor = [this] {
    Index merged = 1;
    while (merged * std::min(ownInputs, ownOutputs) < LANES && window.groups % (2 * merged) == 0) merged *= 2;
    return merged;
  }();
  const Index groups = window.groups / factor, inputs = ownInputs * factor, outputs = ownOutputs * factor;
  const Index size = window.area() * inputs * window.y.channels;
  const Scratch merged{factor > 1 ? size : 0};

  /** Calls `work(offset in the filter, offset in the merged one)` for each run of a group's outputs. */
  template <class Work>
  void eachRun(const Work& work) const {
    for (Index row = 0; row < window.area() * ownInputs; row++) {
      for (Index group = 0; group < window.groups; group++) {
        const Index mergedRow = row / ownInputs * inputs + group % factor * ownInputs + row % ownInputs;
        work(row * window.y.channels + group * ownOutputs, mergedRow * window.y.channels + group * ownOutputs);
      }
    }
  }

  const float* widen(const float* filter) const {
    if (factor == 1) return filter;
    fill(merged, 0, size);
    eachRun([&](Index own, Index wide) { copy(merged + wide, filter + own, ownOutputs); });
    return merged;
  }
};

/** to[column][row] = from[row][column], for up to four rows. */
inline void transposeRows(float* to, Index toStride, const float* from, Index fromStride, Index rows, Index columns) {
  Index column = 0;
  for (; rows == 4 && column + 4 <= columns; column += 4) {
#ifndef __x86_64__
    Vector block[4];
    UNROLL for (int row = 0; row < 4; row++) block[row] = load(from + row * fromStride + column);
    transpose(block);
    UNROLL for (int row = 0; row < 4; row++) store(to + (column + row) * toStride, block[row]);
#else
    __m128 block[4];
    UNROLL for (int row = 0; row < 4; row++) block[row] = _mm_loadu_ps(from + row * fromStride + column);
    _MM_TRANSPOSE4_PS(block[0], block[1], block[2], block[3]);
    UNROLL for (int row = 0; row < 4; row++) _mm_storeu_ps(to + (column + row) * toStride, block[row]);
#endif
  }
  for (; column < columns; column++) {
    for (Index row = 0; row < rows; row++) to[column * toStride + row] = from[row * fromStride + column];
  }
}

/** From [tap, a group's inputs, all outputs] to [tap, a group's outputs, all inputs], in squares of whole lines. */
inline void transposeFilter(float* to, const float* filter, const MergedGroups& shape) {
  const Index allInputs = shape.window.x.channels, allOutputs = shape.window.y.channels,
              strips = ceilDivide(shape.inputs, LINE);
  inRanges(shape.window.area() * shape.groups * strips, LINE * shape.outputs, [&](Range items) {
    for (Index item = items.first; item < items.end; item++) {
      const Index first = item % strips * LINE, group = item / strips % shape.groups,
                  tap = item / strips / shape.groups;
      const Index rows = std::min(LINE, shape.inputs - first);
      for (Index column = 0; column < shape.outputs; column += LINE) {
        const Index columns = std::min(LINE, shape.outputs - column);
        const float* const from = filter + (tap * shape.inputs + first) * allOutputs + group * shape.outputs + column;
        float square[LINE * LINE];
        for (Index row = 0; row < rows; row += 4) {
          transposeRows(square + row, LINE, from + row * allOutputs, allOutputs, std::min<Index>(4, rows - row),
                        columns);
        }
        float* const corner = to + (tap * shape.outputs + column) * allInputs + group * shape.inputs + first;
        for (Index row = 0; row < columns; row++) copy(corner + row * allInputs, square + row * LINE, rows);
      }
    }
  });
}

inline void convolve(const Window& window, const Sweep& sweep, Index groups, Elements source, const float* filter,
                     Elements target) {
  (winograd::suits(window, sweep, groups) ? winograd::convolve : convolveByPatches)(sweep, groups, source, filter,
                                                                                    target);
}

/** x, filter → y */
inline void conv(Call& call) {
  const Window window(call);
  const Epilogue epilogue(call);
  const Elements x = call.inputs[0], y = call.outputs[0];
  const float* const filter = call.inputs[1].floats();
  if (isDepthwise(window)) return convolveDepthwise({window.forward()}, x, filter, y, epilogue);
  if (window.isPointwise())
    return multiplyRows({window.pixels(), window.x.channels, window.y.channels}, x, filter, false, y, epilogue);
  const MergedGroups merging{window};
  convolve(window, window.forward(), merging.groups, x, merging.widen(filter), y);
  epilogue.finishAll();
}

/** dy, filter → dx */
inline void convInputGradient(Call& call) {
  const Window window(call);
  const Epilogue epilogue(call);
  const Elements dy = call.inputs[0], dx = call.outputs[0];
  const float* const filter = call.inputs[1].floats();
  if (isDepthwise(window)) return convolveDepthwise(window.backward(), dy, filter, dx, epilogue);
  if (window.isPointwise())
    return multiplyRows({window.pixels(), window.y.channels, window.x.channels}, dy, filter, true, dx, epilogue);
  const MergedGroups merging{window};
  const Scratch transposed(merging.size);
  transposeFilter(transposed, merging.widen(filter), merging);
  for (const Sweep& sweep : window.backward()) convolve(window, sweep, merging.groups, dy, transposed, dx);
  epilogue.finishAll();
}

/** dy, x → dfilter */
inline void convFilterGradient(Call& call) {
  const Window window(call);
  const Sweep sweep = window.forward();
  const Elements dy = call.inputs[0], x = call.inputs[1];
  float* const dfilter = call.outputs[0].floats();
  if (isDepthwise(window)) return depthwiseFilterGradient(sweep, x, dy, dfilter);
  if (window.isPointwise())
    return multiplyColumns({window.x.channels, window.pixels(), window.y.channels}, x, dy, false, dfilter);
  const MergedGroups merging{window};
  const auto method =
      winograd::suits(window, sweep, merging.groups) ? winograd::filterGradient : filterGradientByPatches;
  if (merging.factor == 1) return method(sweep, merging.groups, x, dy, dfilter);
  method(sweep, merging.groups, x, dy, merging.merged);
  merging.eachRun([&](Index own, Index wide) { copy(dfilter + own, merging.merged + wide, merging.ownOutputs); });
}

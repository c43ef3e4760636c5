// Self-attention, both ways. A task takes one head, and some queries at a time, whose scores stay in the cache: they
// are never stored, and the gradient works them out again.
#pragma once

#include <cmath>

#include "call.h"
#include "functions.h"
#include "product.h"
#include "scratch.h"
#include "threads.h"

struct Attention {
  const Index batch, tokens, heads, width;
  const Index channels = heads * width, stride = 3 * channels;
  const float scale = 1 / std::sqrt(float(width));
  /** Of a block of scores, of which two must fit the second-level cache. */
  const Index scoreStride = oddLines(tokens), mostQueries = std::clamp<Index>(24576 / scoreStride, 24, 108);
  /** Keys or values, as the right factor of scores, and of a product with scores. */
  const Panels across{width, tokens}, down{tokens, width};

  explicit Attention(Call& call) : batch(call.next()), tokens(call.next()), heads(call.next()), width(call.next()) {}

  /** Of a head's first token, in a tensor that has `parts` times the channels. */
  Index start(Index head, Index parts) const { return head / heads * tokens * parts * channels + head % heads * width; }

  /** A head's pieces of rows are too far apart for the processor to foresee. */
  void prefetchToken(Elements packed, Index head, Index token) const {
    for (Index part = 0; part < 3; part++) prefetch(packed + start(head, 3) + token * stride + part * channels, width);
  }

  /** In place, and with zeros up to a whole vector. */
  void softmax(float* row) const {
    const Index padded = roundUp(tokens, LANES);
    fill(row + tokens, -INFINITY, padded - tokens);
    // A NaN may lose here, and still spoils the sum.
    const auto greater = [](Vector a, Vector b) INLINE { return a > b ? a : b; };
    Vector most = splat(-INFINITY), sum{};
    for (Index at = 0; at < padded; at += LANES) most = greater(most, load(row + at));
    const float top = acrossLanes(most, greater), factor = scale * LOG2_E;
    eachVector(tokens, [&](Index at, auto lanes) INLINE {
      const Vector power = onlyLanes(powerOfTwo((load(row + at) - top) * factor), lanes);
      sum += power;
      store(row + at, power);
    });
    const float inverse = 1 / sumOfLanes(sum);
    for (Index at = 0; at < padded; at += LANES) store(row + at, load(row + at) * inverse);
  }
};

/** Queries, keys and values side by side → y */
inline void attention(Call& call) {
  const Attention shape(call);
  const Elements packed = call.inputs[0];
  const Index heads = shape.batch * shape.heads, stride = shape.stride, scoreStride = shape.scoreStride;
  const Parts blocks = Parts::ofAtMost(shape.tokens, TILE_ROWS, shape.mostQueries);
  inRanges(heads * blocks.count, blocks.longest() * shape.tokens * 4, [&](Range items) {
    const Scratch keys(shape.across.size()), values(shape.down.size()), scores(blocks.longest() * scoreStride);
    for (Index item = items.first; item < items.end; item++) {
      const Index head = item / blocks.count;
      const Range own = blocks[item % blocks.count];
      const Elements queries = packed + shape.start(head, 3);
      if (item == items.first || own.first == 0) {
        shape.across.packTransposed(keys, queries + shape.channels, stride, 0, shape.tokens);
        shape.down.pack(values, queries + 2 * shape.channels, stride, 0, shape.width);
      }
      multiply({queries + own.first * stride, stride, 1}, own.size(), keys, shape.across, {scores, scoreStride});
      for (Index row = 0; row < own.size(); row++) {
        shape.prefetchToken(packed, head + 1, own.first + row);
        shape.softmax(scores + row * scoreStride);
      }
      const Elements y = call.outputs[0] + shape.start(head, 1) + own.first * shape.channels;
      multiply({scores, scoreStride, 1}, own.size(), values, shape.down, {y, shape.channels});
    }
  });
}

/** dy, and queries, keys and values side by side → their gradients, likewise */
inline void attentionGradient(Call& call) {
  const Attention shape(call);
  const Elements packed = call.inputs[1];
  const Index tokens = shape.tokens, width = shape.width, channels = shape.channels;
  const Index stride = shape.stride, scoreStride = shape.scoreStride;
  const Parts blocks = Parts::ofAtMost(tokens, TILE_ROWS, shape.mostQueries);
  inRanges(shape.batch * shape.heads, tokens * tokens * 8, [&](Range heads) {
    const Scratch keys(shape.across.size()), values(shape.across.size()), keyRows(shape.down.size());
    const Scratch weights(blocks.longest() * scoreStride), dscores(blocks.longest() * scoreStride);
    const Scratch rows(Panels{blocks.longest(), width}.size());
    for (Index head = heads.first; head < heads.end; head++) {
      const Elements allQueries = packed + shape.start(head, 3), allDy = call.inputs[0] + shape.start(head, 1);
      const Elements gradients = call.outputs[0] + shape.start(head, 3);
      const RunningSum dkeys({gradients + channels, stride}, tokens, width, blocks.count);
      const RunningSum dvalues({gradients + 2 * channels, stride}, tokens, width, blocks.count);
      shape.across.packTransposed(keys, allQueries + channels, stride, 0, tokens);
      shape.across.packTransposed(values, allQueries + 2 * channels, stride, 0, tokens);
      shape.down.pack(keyRows, allQueries + channels, stride, 0, width);
      for (Index block = 0; block < blocks.count; block++) {
        const Range own = blocks[block];
        const Elements queries = allQueries + own.first * stride, dy = allDy + own.first * channels;
        multiply({queries, stride, 1}, own.size(), keys, shape.across, {weights, scoreStride});
        multiply({dy, channels, 1}, own.size(), values, shape.across, {dscores, scoreStride});
        for (Index row = 0; row < own.size(); row++) {
          float *const weight = weights + row * scoreStride, *const dscore = dscores + row * scoreStride;
          shape.prefetchToken(packed, head + 1, own.first + row);
          prefetch(call.inputs[0] + shape.start(head + 1, 1) + (own.first + row) * channels, width);
          shape.softmax(weight);
          const float mean =
              rowSum(tokens, [=](Index at, auto) INLINE { return load(weight + at) * load(dscore + at); });
          for (Index at = 0; at < tokens; at += LANES)
            store(dscore + at, load(weight + at) * shape.scale * (load(dscore + at) - mean));
        }
        multiply({dscores, scoreStride, 1}, own.size(), keyRows, shape.down, {gradients + own.first * stride, stride});
        const Panels panels{own.size(), width};
        panels.pack(rows, queries, stride, 0, width);
        multiply({dscores, 1, scoreStride}, tokens, rows, panels, dkeys[block]);
        panels.pack(rows, dy, channels, 0, width);
        multiply({weights, 1, scoreStride}, tokens, rows, panels, dvalues[block]);
      }
    }
  });
}

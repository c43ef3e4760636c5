// Max and average pools. A vector holds neighbouring channels.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "scratch.h"
#include "sweep.h"
#include "threads.h"

/** The taps of one place that fall on the map, as offsets from the window's place in the source. */
class Reach {
 public:
  explicit Reach(const Sweep& sweep) : sweep(sweep) {
    for (const Tap& tap : sweep.taps) all.push_back(sweep.source.offset(0, tap.down, tap.right));
  }

  const std::vector<Index>& at(Place place) {
    if (sweep.isInside(place)) return all;
    some.clear();
    for (std::size_t index = 0; index < all.size(); index++) {
      if (sweep.reaches(place, sweep.taps[index].down, sweep.taps[index].right)) some.push_back(all[index]);
    }
    return some;
  }

 private:
  const Sweep& sweep;
  std::vector<Index> all, some;
};

/**
 * Folds each window's taps into the target: `fold(so far, source's vector)`. The sweeps take
 * turns row by row, so that the phases of a stride fill the same part of the target together.
 */
template <class Element, class Fold>
void foldWindows(const std::vector<Sweep>& sweeps, const Element* source, Elements target, float start,
                 const Fold& fold) {
  const Sweep& widest = sweeps[0];
  const Index channels = widest.source.channels, rows = widest.grid.down;
  inRanges(widest.batch * rows, widest.grid.right * channels * sweeps.size(), [&](Range range) {
    std::vector<Reach> reaches(sweeps.begin(), sweeps.end());
    for (Index row = range.first; row < range.end; row++) {
      for (std::size_t phase = 0; phase < sweeps.size(); phase++) {
        const Sweep& sweep = sweeps[phase];
        for (Place place{row / rows, row % rows, 0}; place.row < sweep.grid.down && place.column < sweep.grid.right;
             place.column++) {
          const auto& taps = reaches[phase].at(place);
          const Element* const window = source + sweep.readOffset(place);
          const Elements pixel = target + sweep.writeOffset(place);
          const auto foldVectors = [&](auto count, Index first, auto lanes) INLINE {
            constexpr int COUNT = count;
            Vector results[COUNT];
            UNROLL for (int vector = 0; vector < COUNT; vector++) results[vector] = splat(start);
            for (const Index tap : taps) {
              UNROLL for (int vector = 0; vector < COUNT; vector++) {
                results[vector] = fold(results[vector], load(window + tap + first + vector * LANES, lanes));
              }
            }
            UNROLL for (int vector = 0; vector < COUNT; vector++) {
              store(pixel + first + vector * LANES, results[vector], lanes);
            }
          };
          // Several vectors at once hide each other's latency.
          Index done = 0;
          for (; done + 4 * LANES <= channels; done += 4 * LANES)
            foldVectors(std::integral_constant<int, 4>{}, done, AllLanes{});
          for (; done + 2 * LANES <= channels; done += 2 * LANES)
            foldVectors(std::integral_constant<int, 2>{}, done, AllLanes{});
          eachVector(channels - done, [&](Index at, auto lanes)
                                          INLINE { foldVectors(std::integral_constant<int, 1>{}, done + at, lanes); });
        }
      }
    }
  });
}

inline void average(const Window& window, const std::vector<Sweep>& sweeps, Call& call) {
  const float share = 1.0f / window.area();
  const auto add = [share](Vector sum, Vector value) INLINE { return sum + value * share; };
  call.inputs[0].visit([&](const auto* source) { foldWindows(sweeps, source, call.outputs[0], 0, add); });
}

inline void averagePool(Call& call) {
  const Window window(call);
  average(window, {window.forward()}, call);
}

inline void averagePoolGradient(Call& call) {
  const Window window(call);
  average(window, window.backward(), call);
}

inline void maxPool(Call& call) {
  const std::vector<Sweep> sweeps{Window(call).forward()};
  const auto greater = [](Vector most, Vector value) INLINE { return maximum(most, value); };
  call.inputs[0].visit([&](const auto* source) { foldWindows(sweeps, source, call.outputs[0], -INFINITY, greater); });
}

/**
 * dy, x, y → dx. Windows overlap, so one thread takes a whole picture. It sums in float32, in the rows that a window
 * spans, which stay in the cache and move down with it.
 */
inline void maxPoolGradient(Call& call) {
  const Window window(call);
  const Sweep sweep = window.forward();
  const MapShape shape = sweep.source;
  const Elements dy = call.inputs[0], y = call.inputs[2], dx = call.outputs[0];
  const Index length = shape.width * shape.channels, height = window.kernel.down, stride = window.stride.down;
  const auto passBack = [&](const auto* x, Index picture, Reach& reach, float* sums) {
    fill(sums, 0, height * length);
    for (Index row = 0, top = -window.padding.down; top < shape.height; row++, top += stride) {
      for (Place place{picture, row, 0}; row < sweep.grid.down && place.column < sweep.grid.right; place.column++) {
        const auto& taps = reach.at(place);
        const Index start = sweep.readOffset(place), pixel = sweep.writeOffset(place);
        float* const totals = sums + (start - shape.offset(picture, top, 0));
        eachVector(shape.channels, [&](Index at, auto lanes) INLINE {
          const Vector most = load(y + pixel + at, lanes);
          Vector unclaimed = load(dy + pixel + at, lanes);
          for (const Index tap : taps) {
            const auto wins = load(x + start + tap + at, lanes) == most;
            store(totals + tap + at, load(totals + tap + at, lanes) + (wins ? unclaimed : Vector{}), lanes);
            unclaimed = wins ? Vector{} : unclaimed;
          }
        });
      }
      for (Index done = std::max<Index>(top, 0); done < std::min(top + stride, shape.height); done++)
        copy(dx + shape.offset(picture, done, 0), sums + (done - top) * length, length);
      const Index kept = std::max<Index>(height - stride, 0) * length;
      std::memmove(sums, sums + stride * length, kept * sizeof(float));
      fill(sums + kept, 0, height * length - kept);
    }
  };
  inRanges(sweep.batch, shape.size(), [&](Range pictures) {
    Reach reach(sweep);
    // A stride may skip rows, whose gradient is zero.
    const Scratch sums(std::max(height, stride) * length);
    fill(sums, 0, std::max(height, stride) * length);
    for (Index picture = pictures.first; picture < pictures.end; picture++)
      call.inputs[1].visit([&](const auto* x) { passBack(x, picture, reach, sums); });
  });
}

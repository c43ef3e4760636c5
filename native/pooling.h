// Max and average pools. A vector holds neighbouring channels.
#pragma once

#include <cmath>
#include <type_traits>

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
template <class Fold>
void foldWindows(const std::vector<Sweep>& sweeps, const float* source, float* target, float start, const Fold& fold) {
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
          const float* const window = source + sweep.readOffset(place);
          float* const pixel = target + sweep.writeOffset(place);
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
  foldWindows(sweeps, call.inputs[0], call.outputs[0], 0,
              [share](Vector sum, Vector value) INLINE { return sum + value * share; });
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
  foldWindows({Window(call).forward()}, call.inputs[0], call.outputs[0], -INFINITY,
              [](Vector most, Vector value) INLINE { return maximum(most, value); });
}

/** dy, x, y → dx. Windows overlap, so one thread takes a whole picture. */
inline void maxPoolGradient(Call& call) {
  const Sweep sweep = Window(call).forward();
  const MapShape shape = sweep.source;
  const float *const dy = call.inputs[0], *const x = call.inputs[1], *const y = call.inputs[2];
  float* const dx = call.outputs[0];
  inRanges(sweep.batch, shape.size(), [&](Range pictures) {
    Reach reach(sweep);
    for (Index picture = pictures.first; picture < pictures.end; picture++) {
      // Rows are cleared just before they are added to, while they are in the cache.
      Index cleared = 0;
      const auto clearUpTo = [&](Index end) {
        for (; cleared < std::min(end, shape.height); cleared++)
          fill(dx + shape.offset(picture, cleared, 0), 0, shape.width * shape.channels);
      };
      for (Place place{picture, 0, 0}; place.picture == picture; sweep.advance(place)) {
        clearUpTo(place.row * sweep.readStride.down + sweep.taps.back().down + 1);
        const auto& taps = reach.at(place);
        const Index window = sweep.readOffset(place), pixel = sweep.writeOffset(place);
        eachVector(shape.channels, [&](Index at, auto lanes) INLINE {
          const Vector most = load(y + pixel + at, lanes);
          Vector unclaimed = load(dy + pixel + at, lanes);
          for (const Index tap : taps) {
            const Index offset = window + tap + at;
            const auto wins = load(x + offset, lanes) == most;
            store(dx + offset, load(dx + offset, lanes) + (wins ? unclaimed : Vector{}), lanes);
            unclaimed = wins ? Vector{} : unclaimed;
          }
        });
      }
      clearUpTo(shape.height);
    }
  });
}

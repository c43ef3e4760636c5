// Depthwise convolutions. A vector holds neighbouring channels, and a strip of columns lies in registers, so that each
// pixel of a row is loaded once for all the taps that reach it.
#pragma once

#include "epilogue.h"
#include "partial_sums.h"
#include "sweep.h"

/** A sweep's taps in runs of neighbours: whole rows of the kernel where there is code for their width, else singly. */
struct TapRuns {
  struct Run {
    /** Of its leftmost tap. The offset is in the filter. */
    Index down, right, offset;
  };
  const Sweep& sweep;
  const Index channels = sweep.source.channels;
  std::vector<Run> runs;
  Index width, filterStep;

  explicit TapRuns(const Sweep& sweep) : sweep(sweep) {
    std::vector<Tap> taps = sweep.taps;
    if (!taps.empty() && taps[0].right > taps.back().right) std::reverse(taps.begin(), taps.end());
    width = std::count_if(taps.begin(), taps.end(), [&](Tap tap) { return tap.down == taps[0].down; });
    const Index stride = sweep.readStride.right;
    if (!((width == 3 || width == 5 || width == 7) && stride <= 2) && !(width == 2 && stride == 1)) width = 1;
    filterStep = width > 1 ? (taps[1].index - taps[0].index) * channels : 0;
    for (std::size_t first = 0; first < taps.size(); first += width)
      runs.push_back({taps[first].down, taps[first].right, taps[first].index * channels});
  }
};

/** The code for runs of `WIDTH` taps over a source of one type. With one tap, the stride is not known until it runs. */
template <int WIDTH, int STRIDE, int STRIP, class Element>
struct Strips {
  static constexpr Index PER_LINE = LINE * sizeof(float) / sizeof(Element);

  /** Calls `link(column of the strip, tap, source's vector)` for each pair that falls on the map. */
  template <class Lanes, class Link>
  INLINE static void eachLink(const Sweep& sweep, const Element* row, Index first, Lanes lanes, const Link& link) {
    const Index spacing = WIDTH == 1 ? sweep.readStride.right : 1, channels = sweep.source.channels;
    const std::size_t width = sweep.source.width;
    const Element* pixel = row + first * channels;
    UNROLL for (int column = 0; column < (STRIP - 1) * STRIDE + WIDTH; column++, pixel += spacing * channels) {
      if (__builtin_expect(std::size_t(first + column * spacing) >= width, 0)) continue;
      const Vector value = load(pixel, lanes);
      UNROLL for (int tap = 0; tap < WIDTH; tap++) {
        const int place = column - tap;
        if (place >= 0 && place % STRIDE == 0 && place / STRIDE < STRIP) link(place / STRIDE, tap, value);
      }
    }
  }

  /** Asks for the pixels that the next row's strip is the first to touch. The processor loses track among so many rows.
   */
  INLINE static void fetchBelow(const Sweep& sweep, Place place, const Element* source, Elements target) {
    if (sweep.taps.empty()) return;
    const Index channels = sweep.source.channels, lowest = std::max(sweep.taps[0].down, sweep.taps.back().down);
    place.row++;
    for (Index row = 0; row < sweep.readStride.down; row++) {
      const Element* const pixels = source + sweep.readOffset(place) + sweep.source.offset(0, lowest - row, 0);
      UNROLL for (int at = 0; at < STRIP * STRIDE; at++) prefetch(pixels + at * channels);
    }
    const char* const pixels = (target + sweep.writeOffset(place)).as<char>();
    const Index step = sweep.writeStride.right * channels * target.width();
    UNROLL for (int at = 0; at < STRIP; at++) prefetch(pixels + at * step);
  }

  static void convolveRow(const TapRuns& taps, Place place, Elements map, const float* filter, Elements target) {
    const Element* const source = map.as<Element>();
    const Sweep& sweep = taps.sweep;
    const Index channels = taps.channels, step = taps.filterStep, pixelStep = sweep.writeStride.right * channels;
    for (; place.column < sweep.grid.right; place.column += STRIP) {
      const Elements pixels = target + sweep.writeOffset(place);
      const Index count = sweep.grid.right - place.column, left = place.column * sweep.readStride.right;
      eachVector(channels, [&](Index channel, auto lanes) INLINE {
        if (channel % PER_LINE == 0) fetchBelow(sweep, place, source + channel, target + channel);
        Vector sums[STRIP];
        UNROLL for (int at = 0; at < STRIP; at++) sums[at] = Vector{};
        for (const TapRuns::Run& run : taps.runs) {
          const Index row = place.row * sweep.readStride.down + run.down;
          if (!sweep.source.holds(row, 0)) continue;
          Vector weights[WIDTH];
          UNROLL for (int tap = 0; tap < WIDTH; tap++) weights[tap] =
              load(filter + run.offset + tap * step + channel, lanes);
          eachLink(sweep, source + sweep.source.offset(place.picture, row, 0) + channel, left + run.right, lanes,
                   [&](int at, int tap, Vector value)
                       INLINE { sums[at] = multiplyAdd(value, weights[tap], sums[at]); });
        }
        pixels.visit([&](auto* to) INLINE {
          UNROLL for (int at = 0; at < STRIP; at++) {
            if (at < count) store(to + at * pixelStep + channel, sums[at], lanes);
          }
        });
      });
    }
  }

  static void addFilterGradient(const TapRuns& taps, Place place, Elements map, Elements dy, float* totals) {
    const Element* const x = map.as<Element>();
    const Sweep& sweep = taps.sweep;
    const Index channels = taps.channels;
    for (; place.column < sweep.grid.right; place.column += STRIP) {
      const Elements pixels = dy + sweep.writeOffset(place);
      const Index count = sweep.grid.right - place.column, left = place.column * sweep.readStride.right;
      eachVector(channels, [&](Index channel, auto lanes) INLINE {
        if (channel % PER_LINE == 0) fetchBelow(sweep, place, x + channel, dy + channel);
        Vector gradients[STRIP];
        pixels.visit([&](const auto* from) INLINE {
          UNROLL for (int at = 0; at < STRIP; at++) gradients[at] =
              at < count ? load(from + at * channels + channel, lanes) : Vector{};
        });
        for (const TapRuns::Run& run : taps.runs) {
          const Index row = place.row * sweep.readStride.down + run.down;
          if (!sweep.source.holds(row, 0)) continue;
          // A vector of channels has its taps side by side.
          float* const own = totals + channel * sweep.taps.size() + (&run - taps.runs.data()) * WIDTH * LANES;
          Vector sums[WIDTH];
          UNROLL for (int tap = 0; tap < WIDTH; tap++) sums[tap] = load(own + tap * LANES);
          eachLink(sweep, x + sweep.source.offset(place.picture, row, 0) + channel, left + run.right, lanes,
                   [&](int at, int tap, Vector value)
                       INLINE { sums[tap] = multiplyAdd(value, gradients[at], sums[tap]); });
          UNROLL for (int tap = 0; tap < WIDTH; tap++) store(own + tap * LANES, sums[tap]);
        }
      });
    }
  }
};

/** What `pick` gives for the code that suits the runs. Of two lengths of strip, it takes the one that wastes less. */
template <class Pick>
auto withStrips(const TapRuns& taps, Elements source, const Pick& pick) {
  const Index columns = taps.sweep.grid.right;
  const auto ofLength = [&](auto length, auto* typed) {
    using Element = ElementOf<decltype(typed)>;
    constexpr int STRIP = length;
    const bool isStrided = taps.sweep.readStride.right == 2;
    switch (taps.width) {
      case 2: return pick(Strips<2, 1, STRIP, Element>{});
      case 3: return isStrided ? pick(Strips<3, 2, STRIP, Element>{}) : pick(Strips<3, 1, STRIP, Element>{});
      case 5: return isStrided ? pick(Strips<5, 2, STRIP, Element>{}) : pick(Strips<5, 1, STRIP, Element>{});
      case 7: return isStrided ? pick(Strips<7, 2, STRIP, Element>{}) : pick(Strips<7, 1, STRIP, Element>{});
      default: return pick(Strips<1, 1, STRIP, Element>{});
    }
  };
  return source.visit([&](auto* typed) {
    return roundUp(columns, 7) <= roundUp(columns, 8) ? ofLength(std::integral_constant<int, 7>{}, typed)
                                                      : ofLength(std::integral_constant<int, 8>{}, typed);
  });
}

/** The sweeps take turns row by row, so that the phases of a stride fill the same part of the target together. */
inline void convolveDepthwise(const std::vector<Sweep>& sweeps, Elements source, const float* filter, Elements target,
                              const Epilogue& epilogue) {
  const Sweep& widest = sweeps[0];
  const MapShape shape = widest.target;
  const Index rows = widest.grid.down, length = shape.width * shape.channels, height = widest.writeStride.down;
  const std::vector<TapRuns> phases(sweeps.begin(), sweeps.end());
  inRanges(widest.batch * rows, height * length, [&](Range range) {
    Epilogue::Finisher finisher(epilogue);
    for (Index row = range.first; row < range.end; row++) {
      const Place place{row / rows, row % rows, 0};
      for (const TapRuns& taps : phases) {
        if (place.row >= taps.sweep.grid.down) continue;
        withStrips(taps, source, [](auto strips) { return &decltype(strips)::convolveRow; })(taps, place, source,
                                                                                             filter, target);
      }
      finisher.finish(widest.writeOffset(place), std::min(height, shape.height - place.row * height), length, length);
    }
  });
}

inline void depthwiseFilterGradient(const Sweep& sweep, Elements x, Elements dy, float* dfilter) {
  // So many pixels are summed apart, which keeps the rounding of long sums small.
  constexpr Index MOST_PIXELS = 512;
  const Index channels = sweep.source.channels, area = sweep.taps.size(), rows = sweep.grid.down;
  const TapRuns taps(sweep);
  const auto addRow = withStrips(taps, x, [](auto strips) { return &decltype(strips)::addFilterGradient; });
  const Parts shares(sweep.batch * rows, 1, std::min(enoughTasks(), sweep.places() * channels / LEAST_TASK));
  const PartialSums sums(dfilter, area * channels, shares.count);
  inParallel(shares.count, [&](Index share) {
    const Scratch totals(area * roundUp(channels, LANES));
    const Range own = shares[share];
    fill(sums[share], 0, area * channels);
    for (Index row = own.first; row < own.end;) {
      fill(totals, 0, area * roundUp(channels, LANES));
      for (const Index end = std::min(own.end, row + ceilDivide(MOST_PIXELS, sweep.grid.right)); row < end; row++)
        addRow(taps, {row / rows, row % rows, 0}, x, dy, totals);
      for (Index tap = 0; tap < area; tap++) {
        eachVector(channels, [&](Index channel, auto lanes) INLINE {
          float* const sum = sums[share] + sweep.taps[tap].index * channels + channel;
          store(sum, load(sum, lanes) + load(totals + channel * area + tap * LANES), lanes);
        });
      }
    }
  });
  sums.addUp();
}

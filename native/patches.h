// A convolution as a product of patches and the filter. Patches are gathered a block at a time, into the cache.
#pragma once

#include "partial_sums.h"
#include "product.h"
#include "sweep.h"

/** Some columns of the matrix that has a row for each place of a sweep, and a column for each tap and channel. */
class Patches {
 public:
  Patches(const Sweep& sweep, Index channels, Range columns) : sweep(sweep) {
    for (Index column = columns.first, length; column < columns.end; column += length) {
      const Tap& tap = sweep.taps[column / channels];
      length = std::min(channels - column % channels, columns.end - column);
      const Run run{sweep.source.offset(0, tap.down, tap.right) + column % channels, length, tap.down, tap.right};
      byTap.push_back(run);
      if (!joined.empty() && joined.back().offset + joined.back().length == run.offset) joined.back().length += length;
      else joined.push_back(run);
    }
  }

  void gather(float* rows, Index stride, Elements source, Range places) const {
    source.visit([&](const auto* typed) { gather(rows, stride, typed, places); });
  }

 private:
  struct Run {
    Index offset, length, down, right;
  };
  const Sweep& sweep;
  std::vector<Run> byTap, joined;

  template <class Element>
  void gather(float* rows, Index stride, const Element* source, Range places) const {
    Place place = sweep.place(places.first);
    for (Index index = places.first; index < places.end; index++, rows += stride, sweep.advance(place)) {
      const Element* const window = source + sweep.readOffset(place);
      const bool isInside = sweep.isInside(place);
      float* to = rows;
      // A run's last vector is stored whole, and the next run overwrites the excess.
      for (const Run run : isInside ? joined : byTap) {
        if (isInside || sweep.reaches(place, run.down, run.right)) {
          eachVector(run.length,
                     [=](Index at, auto lanes) INLINE { store(to + at, load(window + run.offset + at, lanes)); });
        } else {
          for (Index at = 0; at < run.length; at += LANES) store(to + at, Vector{});
        }
        to += run.length;
      }
    }
  }
};

/** The pixels that these places are the first to read. */
inline Upcoming sourceOf(const Sweep& sweep, Elements source, Range places) {
  if (sweep.taps.empty() || places.size() <= 0) return {};
  const Index channels = sweep.source.channels, lowest = std::max(sweep.taps[0].down, sweep.taps.back().down);
  const Index first = sweep.readOffset(sweep.place(places.first)), end = sweep.readOffset(sweep.place(places.end));
  return {source + sweep.source.offset(0, lowest, 0) + first, (end - first) / channels, channels, channels};
}

/** The filter is [tap, a group's source channels, all target channels]. */
inline void convolveByPatches(const Sweep& sweep, Index groups, Elements source, const float* filter, Elements target) {
  constexpr Index MOST_ROWS = 120;
  const Index channels = sweep.source.channels / groups, outputs = sweep.target.channels / groups;
  const Index depth = sweep.taps.size() * channels, width = roundUp(outputs, LANES);
  const Parts depths = Parts::ofAtMost(depth, LANES, PANEL_DEPTH);
  const Index leastBlocks = ceilDivide(sweep.places(), MOST_ROWS);
  const Parts columns(outputs, PANEL, ceilDivide(enoughTasks(), leastBlocks * groups));
  const Parts blocks(sweep.places(), TILE_ROWS, evenlyShared(leastBlocks, columns.count * groups));

  const Scratch packed(groups * depth * width);
  inRanges(groups * depth, width, [&](Range rows) {
    Index part = 0;
    for (Index index = rows.first; index < rows.end; index++) {
      const Index group = index / depth, row = index % depth;
      if (row == 0) part = 0;
      while (row >= depths[part].end) part++;
      const Range rowsOfPart = depths[part];
      const float* from =
          filter + (sweep.taps[row / channels].index * channels + row % channels) * sweep.target.channels;
      Panels{rowsOfPart.size(), outputs}.packRow(packed + (group * depth + rowsOfPart.first) * width,
                                                 row - rowsOfPart.first, from + group * outputs);
    }
  });

  std::vector<Patches> patches;
  for (Index part = 0; part < depths.count; part++) patches.emplace_back(sweep, channels, depths[part]);
  const Index stride = oddLines(depths.longest());
  inRanges(columns.count * blocks.count * groups, blocks.longest() * columns.longest() * (1 + depth / LANES),
           [&](Range items) {
             const Scratch gathered(blocks.longest() * stride);
             Index offsets[MOST_ROWS];
             for (Index item = items.first; item < items.end; item++) {
               const Index group = item % groups, block = item / groups % blocks.count;
               const Range places = blocks[block], own = columns[item / groups / blocks.count];
               Place place = sweep.place(places.first);
               for (Index row = 0; row < places.size(); row++, sweep.advance(place))
                 offsets[row] = sweep.writeOffset(place);
               const Upcoming upcoming = sourceOf(sweep, source, blocks[block + 1]).part(group, groups);
               const RunningSum sum({target + group * outputs + own.first, 0, offsets}, places.size(), own.size(),
                                    depths.count);
               for (Index part = 0; part < depths.count; part++) {
                 const Range rows = depths[part];
                 patches[part].gather(gathered, stride, source + group * channels, places);
                 const float* right = packed + (group * depth + rows.first) * width + own.first * rows.size();
                 multiply({gathered, stride, 1}, places.size(), right, {rows.size(), own.size()}, sum[part],
                          upcoming.part(part, depths.count));
               }
             }
           });
}

/** The patches, transposed, times dy. */
inline void filterGradientByPatches(const Sweep& sweep, Index groups, Elements x, Elements dy, float* dfilter) {
  constexpr Index MOST_ROWS = 288, MOST_COLUMNS = 256, MOST_DEPTH = 128;
  const Index channels = sweep.source.channels / groups, allOutputs = sweep.target.channels,
              outputs = allOutputs / groups;
  const Parts rows = Parts::ofAtMost(sweep.taps.size() * channels, TILE_ROWS, MOST_ROWS);
  const Parts columns = Parts::ofAtMost(outputs, PANEL, MOST_COLUMNS);
  const Index blocks = groups * rows.count * columns.count;
  const Parts shares(sweep.places(), 1, std::min(ceilDivide(enoughTasks(), blocks), sweep.places() / MOST_DEPTH));
  const PartialSums sums(dfilter, rows.length * allOutputs, shares.count);

  inParallel(shares.count * blocks, [&](Index task) {
    const Index share = task / blocks, group = task % groups, block = task % blocks / groups;
    const Range ownRows = rows[block % rows.count], own = columns[block / rows.count], pixels = shares[share];
    const Patches patches(sweep, channels, ownRows);
    const Index stride = oddLines(ownRows.size()), firstOutput = group * outputs + own.first;
    const Scratch gathered(MOST_DEPTH * stride), packed(Panels{MOST_DEPTH, own.size()}.size());
    const Parts depths = Parts::ofAtMost(pixels.size(), 1, MOST_DEPTH);
    const auto placesOf = [&](Index part) {
      return Range{pixels.first + depths[part].first, pixels.first + depths[part].end};
    };
    for (Index part = 0; part < depths.count; part++) {
      const Range places = placesOf(part), later = placesOf(part + 1);
      const Panels panels{places.size(), own.size()};
      patches.gather(gathered, stride, x + group * channels, places);
      for (Index row = 0; row < places.size(); row++)
        panels.packRow(packed, row, dy + (places.first + row) * allOutputs + firstOutput);
      Upcoming nextX = sourceOf(sweep, x + group * channels, later);
      if (ownRows.size() < channels) nextX.data = nextX.data + ownRows.first % channels;
      nextX.length = std::min(ownRows.size(), channels);
      const Upcoming nextDy{dy + later.first * allOutputs + firstOutput, later.size(), own.size(), allOutputs};
      const Result result =
          Result::inPlace(sums[share] + ownRows.first * allOutputs + firstOutput, allOutputs, part > 0);
      multiply({gathered, 1, stride}, ownRows.size(), packed, panels, result, nextX, nextDy);
    }
  });
  sums.addUp();
}

// The geometry of a sliding window. An input's gradient is a sweep like the forward one, so one kernel serves for both.
#pragma once

#include <vector>

#include "call.h"

struct Pair {
  Index down, right;
};

/** One picture of a batch of maps, channels last. */
struct MapShape {
  Index height, width, channels;

  Index size() const { return height * width * channels; }
  bool holds(Index row, Index column) const { return row >= 0 && row < height && column >= 0 && column < width; }
  Index offset(Index picture, Index row, Index column) const {
    return ((picture * height + row) * width + column) * channels;
  }
};

/** Where one of the kernel's places reads, from the window's own place in the source. */
struct Tap {
  Index down, right;
  /** In the filter. */
  Index index;
};

struct Place {
  Index picture, row, column;
};

/** At each place of a grid, reads `taps` of the source and writes one pixel of the target. */
struct Sweep {
  Index batch;
  MapShape source, target;
  Pair grid, readStride, writeStart, writeStride;
  std::vector<Tap> taps;

  Index places() const { return batch * grid.down * grid.right; }
  Place place(Index index) const {
    return {index / grid.right / grid.down, index / grid.right % grid.down, index % grid.right};
  }

  void advance(Place& place) const {
    if (++place.column < grid.right) return;
    place.column = 0;
    if (++place.row < grid.down) return;
    place.row = 0;
    place.picture++;
  }

  bool reaches(Place place, Index down, Index right) const {
    return source.holds(place.row * readStride.down + down, place.column * readStride.right + right);
  }

  /** Whether none of the taps falls on padding. They go in rows, forward or backward, so the ends are the corners. */
  bool isInside(Place place) const {
    return taps.empty() ||
           (reaches(place, taps[0].down, taps[0].right) && reaches(place, taps.back().down, taps.back().right));
  }

  Index readOffset(Place place) const {
    return source.offset(place.picture, place.row * readStride.down, place.column * readStride.right);
  }

  Index writeOffset(Place place) const {
    return target.offset(place.picture, writeStart.down + place.row * writeStride.down,
                         writeStart.right + place.column * writeStride.right);
  }
};

/** A convolution's or a pool's shapes. */
struct Window {
  Index batch;
  MapShape x, y;
  Pair kernel, stride, padding;
  Index groups;

  explicit Window(Call& call)
      : batch(call.next()),
        x{call.next(), call.next(), call.next()},
        y{call.next(), call.next(), call.next()},
        kernel{call.next(), call.next()},
        stride{call.next(), call.next()},
        padding{call.next(), call.next()},
        groups(call.next()) {}

  Index area() const { return kernel.down * kernel.right; }

  /** Whether it is a plain product of pixels by channels. */
  bool isPointwise() const {
    return area() * stride.down * stride.right * groups == 1 && x.height == y.height && x.width == y.width;
  }

  Index pixels() const { return batch * y.height * y.width; }

  Sweep forward() const {
    Sweep sweep{batch, x, y, {y.height, y.width}, stride, {0, 0}, {1, 1}, {}};
    for (Index tap = 0; tap < area(); tap++) {
      sweep.taps.push_back({tap / kernel.right - padding.down, tap % kernel.right - padding.right, tap});
    }
    return sweep;
  }

  /** From dy to dx: one sweep for each phase of the stride, with the taps that fall on its pixels. */
  std::vector<Sweep> backward() const {
    std::vector<Sweep> sweeps;
    for (Index row = 0; row < std::min(stride.down, x.height); row++) {
      for (Index column = 0; column < std::min(stride.right, x.width); column++) {
        const Pair grid{ceilDivide(x.height - row, stride.down), ceilDivide(x.width - column, stride.right)};
        Sweep sweep{batch, y, x, grid, {1, 1}, {row, column}, stride, {}};
        for (const Tap& tap : forward().taps) {
          const Index down = row - tap.down, right = column - tap.right;
          if (down % stride.down || right % stride.right) continue;
          sweep.taps.push_back({down / stride.down, right / stride.right, tap.index});
        }
        sweeps.push_back(sweep);
      }
    }
    return sweeps;
  }
};

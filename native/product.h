// The matrix product that all convolutions come down to, for blocks that fit the cache.
#pragma once

#include "simd.h"

/** A tile of the result lies in registers: six rows of as many vectors as leave some over. */
constexpr Index TILE_ROWS = 6;
constexpr Index PANEL = LANES == 16 ? 4 * LANES : 2 * LANES;

/** The left factor, read where it lies. */
struct Strided {
  const float* data;
  Index rowStride, depthStride;
};

/** The right factor is packed: panel after panel of `PANEL` columns, each `depth` rows long. The last may be narrower. */
struct Panels {
  Index depth, columns;

  Index size() const { return depth * roundUp(columns, LANES); }

  /** `column` is a multiple of `LANES`. */
  Index offset(Index row, Index column) const {
    const Index start = column / PANEL * PANEL;
    return start * depth + row * std::min(PANEL, roundUp(columns - start, LANES)) + column - start;
  }

  void packRow(float* packed, Index row, const float* from) const {
    eachVector(columns, [&](Index column, auto lanes) INLINE { store(packed + offset(row, column), load(from + column, lanes)); });
  }
};

/** Rows are `stride` apart or, if given, at `offsets`. */
struct Result {
  float* data;
  Index stride;
  const Index* offsets = nullptr;

  float* row(Index index) const { return data + (offsets ? offsets[index] : index * stride); }
};

/** Memory that the caller reads next. It is fetched a line at a time between the multiplications. */
struct Upcoming {
  const float* first = nullptr;
  const float* end = nullptr;
  Upcoming* then = nullptr;

  /** The start of the next `lines`, or null. */
  const float* take(Index lines) {
    if (first >= end) return then ? then->take(lines) : nullptr;
    first += lines * LINE;
    return first - lines * LINE;
  }
};

struct Tile {
  const float* a[TILE_ROWS];
  float* c[TILE_ROWS];
  Index rows, lastLanes;
};

template <int VECTORS>
void multiplyTile(const Tile& tile, Index step, const float* b, Index depth, bool adds, const float* ahead) {
  Vector sums[TILE_ROWS][VECTORS] = {};
  const float* a[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; row++) {
    a[row] = tile.a[row];
    UNROLL for (int column = 0; column < VECTORS * LANES; column += LINE) prefetch(tile.c[row] + column);
  }
  for (Index at = 0, end = depth * step; at != end; at += step, b += VECTORS * LANES, ahead += LINE) {
    prefetch(ahead);
    Vector right[VECTORS];
    UNROLL for (int vector = 0; vector < VECTORS; vector++) right[vector] = load(b + vector * LANES);
    UNROLL for (int row = 0; row < TILE_ROWS; row++) {
      const Vector left = splat(a[row][at]);
      UNROLL for (int vector = 0; vector < VECTORS; vector++) sums[row][vector] += left * right[vector];
    }
  }
  const Index rows = tile.rows, lastLanes = tile.lastLanes;
  UNROLL for (int row = 0; row < TILE_ROWS; row++) {
    if (row >= rows) break;
    float* const c = tile.c[row];
    UNROLL for (int vector = 0; vector < VECTORS; vector++) {
      const auto write = [&](auto lanes) INLINE {
        float* const to = c + vector * LANES;
        store(to, adds ? sums[row][vector] + load(to, lanes) : sums[row][vector], lanes);
      };
      if (vector == VECTORS - 1 && lastLanes < LANES) write(lastLanes);
      else write(AllLanes{});
    }
  }
}

/** c = a × b, or with `adds` c += a × b. What follows `b` in memory is taken to be the next right factor. */
inline void multiply(Strided a, Index rows, const float* b, Panels panels, Result c, bool adds, Upcoming* upcoming = nullptr) {
  static constexpr decltype(&multiplyTile<1>) BY_VECTORS[] = {
      multiplyTile<1>, multiplyTile<2>, multiplyTile<std::min<int>(3, PANEL / LANES)>, multiplyTile<PANEL / LANES>};
  const Index depth = panels.depth;
  for (Index column = 0; column < panels.columns; column += PANEL) {
    const Index width = std::min(PANEL, panels.columns - column), vectors = ceilDivide(width, LANES);
    const float* const panel = b + column * depth;
    const float* const following = panel + vectors * LANES * depth;
    Upcoming next{following, following + vectors * LANES * depth, upcoming};
    for (Index first = 0; first < rows; first += TILE_ROWS) {
      Tile tile;
      tile.rows = std::min(TILE_ROWS, rows - first);
      tile.lastLanes = width - (vectors - 1) * LANES;
      UNROLL for (int row = 0; row < TILE_ROWS; row++) {
        // Rows past the end repeat the last one, and are not stored.
        const Index index = std::min(first + row, rows - 1);
        tile.a[row] = a.data + index * a.rowStride;
        tile.c[row] = c.row(index) + column;
      }
      const float* const ahead = next.take(depth);
      BY_VECTORS[vectors - 1](tile, a.depthStride, panel, depth, adds, ahead ? ahead : panel);
    }
  }
}

// The matrix product that all convolutions, linear layers and attention come down to, for blocks that fit the cache.
#pragma once

#include <utility>

#include "pairs.h"
#include "scratch.h"

/** A tile of the result lies in registers: six rows of as many vectors as leave some over. */
#if defined(__wasm__) && !defined(__wasm_relaxed_simd__)
// Without a fused multiply-add each product takes a register, and six rows would spill.
constexpr Index TILE_ROWS = 4;
#else
constexpr Index TILE_ROWS = 6;
#endif
constexpr Index PANEL = LANES == 16 ? 4 * LANES : 2 * LANES;

/** Of a block of a product. A panel of that depth stays in the first-level cache. */
constexpr Index PANEL_DEPTH = LANES == 16 ? 512 : 256;

/** A stride for rows of this length, with a vector to spare. The odd number of lines keeps them from sharing the
 * cache's sets. */
inline Index oddLines(Index length) { return (ceilDivide(length + LANES, LINE) | 1) * LINE; }

/** The left factor, read where it lies. */
struct Strided {
  const float* data;
  Index rowStride, depthStride;
};

/** The right factor is packed: panel after panel of `PANEL` columns, each `depth` rows long. The last may be narrower.
 */
struct Panels {
  Index depth, columns;

  Index size() const { return depth * roundUp(columns, LANES); }

  /** `column` is a multiple of `LANES`. */
  Index offset(Index row, Index column) const {
    const Index start = column / PANEL * PANEL;
    return start * depth + row * std::min(PANEL, roundUp(columns - start, LANES)) + column - start;
  }

  void packRow(float* packed, Index row, const float* from) const {
    eachVector(columns, [&](Index column, auto lanes)
                            INLINE { store(packed + offset(row, column), load(from + column, lanes)); });
  }

  /** Packs the panels from column `first` up to `end`, of a matrix whose rows are `stride` apart. */
  void pack(float* packed, const float* from, Index stride, Index first, Index end) const {
    for (Index row = 0; row < depth; row++) {
      eachVector(end - first, [&](Index at, auto lanes) INLINE {
        store(packed + offset(row, first + at), load(from + row * stride + first + at, lanes));
      });
    }
  }

  /** The same where its columns lie along the memory, `stride` apart. */
  void packTransposed(float* packed, const float* from, Index stride, Index first, Index end) const {
    for (Index column = first; column < end; column += LANES) {
      float* const to = packed + offset(0, column);
      const Index step = offset(1, column) - offset(0, column);
      eachVector(depth, [&](Index row, auto lanes) INLINE {
        Vector square[LANES];
        // Columns past the end repeat the last one, and their products are not stored.
        UNROLL for (int at = 0; at < LANES; at++) square[at] =
            load(from + std::min(column + at, end - 1) * stride + row, lanes);
        transpose(square);
        UNROLL for (int at = 0; at < LANES; at++) {
          if (row + at < depth) store(to + (row + at) * step, square[at]);
        }
      });
    }
  }
};

/** Rows are `stride` apart or, if given, at `offsets`. */
struct Result {
  float* data;
  Index stride;
  const Index* offsets = nullptr;

  float* row(Index index) const { return data + (offsets ? offsets[index] : index * stride); }
};

/** Memory that is needed next: `rows` runs of `length` floats. It is fetched bit by bit between the multiplications. */
struct Upcoming {
  const float* data = nullptr;
  Index rows = 0, length = 0, stride = 0;

  Upcoming part(Index index, Index count) const {
    const Index first = rows * index / count;
    return {data + first * stride, rows * (index + 1) / count - first, length, stride};
  }
};

/** Where a tile fetches from, and how many bytes further at each step of its depth. */
struct Fetch {
  const char* address;
  Index step;

  INLINE void next() {
    prefetch(address);
    address += step;
  }
};

/** Spreads a fetch over some tiles. All at once, it would fill the queue that their own loads go through. */
class Fetcher {
 public:
  Fetcher(Upcoming memory, Index tiles, Index depth) : memory(memory) {
    if (memory.length == memory.stride) {
      const Index share = ceilDivide(memory.rows * memory.length, tiles);
      this->memory = {memory.data, share ? tiles : 0, share, share};
    }
    step = std::min<Index>(ceilDivide(this->memory.length * sizeof(float), std::max<Index>(depth, 1)),
                           LINE * sizeof(float));
  }

  /** With nothing left, a tile fetches `idle`, which it has already. */
  Fetch take(const float* idle) {
    if (memory.rows-- <= 0) return {reinterpret_cast<const char*>(idle), 0};
    return {reinterpret_cast<const char*>(std::exchange(memory.data, memory.data + memory.stride)), step};
  }

 private:
  Upcoming memory;
  Index step;
};

struct Tile {
  const float* a[TILE_ROWS];
  float* c[TILE_ROWS];
  Index rows, lastLanes;
  Fetch fetches[2];
};

template <int VECTORS, Arithmetic ARITHMETIC>
void multiplyTile(const Tile& tile, Index step, const float* b, Index depth, bool adds) {
  // Set one by one, and never taken by reference: GCC would keep them in memory.
  Vector sums[TILE_ROWS][VECTORS];
  const float* a[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; row++) {
    a[row] = tile.a[row];
    UNROLL for (int vector = 0; vector < VECTORS; vector++) sums[row][vector] = Vector{};
    UNROLL for (int column = 0; column < VECTORS * LANES; column += LINE) prefetch(tile.c[row] + column);
  }
  Fetch one = tile.fetches[0], other = tile.fetches[1];
  for (Index at = 0, end = depth * step; at != end; at += step, b += VECTORS * LANES) {
    one.next();
    other.next();
    Vector right[VECTORS];
    UNROLL for (int vector = 0; vector < VECTORS; vector++) right[vector] = load(b + vector * LANES);
    UNROLL for (int row = 0; row < TILE_ROWS; row++) {
      const Vector left = splat(a[row][at]);
      UNROLL for (int vector = 0; vector < VECTORS; vector++) sums[row][vector] =
          withProducts<ARITHMETIC>(sums[row][vector], left, right[vector]);
    }
  }
  const Index rows = tile.rows, lastLanes = tile.lastLanes;
  UNROLL for (int row = 0; row < TILE_ROWS; row++) {
    if (row >= rows) continue;
    float* const c = tile.c[row];
    UNROLL for (int vector = 0; vector < VECTORS; vector++) {
      const Vector sum = sums[row][vector];
      float* const to = c + vector * LANES;
      const auto write = [=](auto lanes) INLINE { store(to, adds ? sum + load(to, lanes) : sum, lanes); };
      if (vector == VECTORS - 1 && lastLanes < LANES) write(lastLanes);
      else write(AllLanes{});
    }
  }
}

/** For pairs, `a` has been paired, and each panel of `b` is as its turn comes. */
template <Arithmetic ARITHMETIC>
void multiplyIn(Strided a, Index rows, const float* b, Panels panels, Result c, bool adds, Upcoming upcoming = {},
                Upcoming more = {}) {
  constexpr bool IS_PAIRED = ARITHMETIC != Arithmetic::FLOATS;
  static constexpr decltype(&multiplyTile<1, ARITHMETIC>) BY_VECTORS[] = {
      multiplyTile<1, ARITHMETIC>, multiplyTile<2, ARITHMETIC>,
      multiplyTile<std::min<int>(3, PANEL / LANES), ARITHMETIC>, multiplyTile<PANEL / LANES, ARITHMETIC>};
  const Index depth = IS_PAIRED ? pairsIn(panels.depth) : panels.depth, rowTiles = ceilDivide(rows, TILE_ROWS),
              tiles = rowTiles * ceilDivide(panels.columns, PANEL);
  const Scratch paired(IS_PAIRED ? depth * PANEL : 0);
  Fetcher one(upcoming, tiles, depth), other(more, tiles, depth);
  for (Index column = 0; column < panels.columns; column += PANEL) {
    const Index width = std::min(PANEL, panels.columns - column), vectors = ceilDivide(width, LANES);
    const float* panel = b + column * panels.depth;
    const Index panelSize = vectors * LANES * panels.depth;
    if (!more.data) other = Fetcher({panel + panelSize, 1, panelSize, panelSize}, rowTiles, depth);
    if (IS_PAIRED) {
      pairRows(paired, vectors * LANES, panel, vectors * LANES, panels.depth, vectors * LANES);
      panel = paired;
    }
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
      tile.fetches[0] = one.take(panel);
      tile.fetches[1] = other.take(panel);
      BY_VECTORS[vectors - 1](tile, a.depthStride, panel, depth, adds);
    }
  }
}

/** Set for each kernel. */
inline Arithmetic productArithmetic = Arithmetic::FLOATS;

/** c = a × b, or with `adds` c += a × b. Without `more` to fetch, it fetches each panel's successor in memory. */
inline void multiply(Strided a, Index rows, const float* b, Panels panels, Result c, bool adds, Upcoming upcoming = {},
                     Upcoming more = {}) {
  // Pairing a factor is repaid only if each of its numbers is used often.
  constexpr Index LEAST_FOR_PAIRS = 32;
  const Index depth = panels.depth;
  if (LANES == 4 || productArithmetic == Arithmetic::FLOATS ||
      std::min({rows, depth, panels.columns}) < LEAST_FOR_PAIRS)
    return multiplyIn<Arithmetic::FLOATS>(a, rows, b, panels, c, adds, upcoming, more);
  const bool isByRows = a.depthStride == 1;
  const Index stride = oddLines(isByRows ? pairsIn(depth) : rows);
  const Scratch left(stride * (isByRows ? rows : pairsIn(depth)));
  if (isByRows) pairColumns(left, stride, a.data, a.rowStride, rows, depth);
  else pairRows(left, stride, a.data, a.depthStride, depth, rows);
  const auto method =
      productArithmetic == Arithmetic::PAIRS ? multiplyIn<Arithmetic::PAIRS> : multiplyIn<Arithmetic::PORTABLE_PAIRS>;
  method({left, isByRows ? stride : 1, isByRows ? 1 : stride}, rows, b, panels, c, adds, upcoming, more);
}

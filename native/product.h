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
#if defined(__AVX512F__) || defined(__aarch64__)
// These have 32 registers, and the others 16.
constexpr Index PANEL = 4 * LANES;
#else
constexpr Index PANEL = 2 * LANES;
#endif

/** Of a block of a product. A panel of that depth stays in the first-level cache. */
constexpr Index PANEL_DEPTH = LANES == 16 ? 512 : 256;

/** A stride for rows of this length, with a vector to spare. The odd number of lines keeps them from sharing the
 * cache's sets. */
inline Index oddLines(Index length) { return (ceilDivide(length + LANES, LINE) | 1) * LINE; }

/** The left factor, read where it lies. */
struct Strided {
  Elements data;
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

  void packRow(float* packed, Index row, Elements source) const {
    source.visit([&](const auto* from) INLINE { packRow(packed, row, from, 0, columns); });
  }

  /** Packs the panels from column `first` up to `end`, of a matrix whose rows are `stride` apart. */
  void pack(float* packed, Elements source, Index stride, Index first, Index end) const {
    source.visit([&](const auto* from) INLINE {
      for (Index row = 0; row < depth; row++) packRow(packed, row, from + row * stride, first, end);
    });
  }

  /** The same where its columns lie along the memory, `stride` apart. */
  void packTransposed(float* packed, Elements source, Index stride, Index first, Index end) const {
    source.visit([&](const auto* from) {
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
    });
  }

 private:
  template <class Element>
  INLINE void packRow(float* packed, Index row, const Element* from, Index first, Index end) const {
    const Panels own = *this;
    for (; first + PANEL <= end; first += PANEL) copy(packed + first * own.depth + row * PANEL, from + first, PANEL);
    eachVector(end - first, [=](Index at, auto lanes) INLINE {
      store(packed + own.offset(row, first + at), load(from + first + at, lanes));
    });
  }
};

/** Where a product goes. Rows are `stride` apart or, if given, at `offsets`. */
struct Result {
  Elements data;
  Index stride;
  const Index* offsets = nullptr;
  /** If given, it is added to the product. */
  const float* addend = nullptr;
  Index addendStride = 0;

  Index offset(Index row) const { return offsets ? offsets[row] : row * stride; }

  /** With `adds`, on top of what is there. */
  static Result inPlace(float* data, Index stride, bool adds) {
    return {data, stride, nullptr, adds ? data : nullptr, stride};
  }
};

/** A product whose depth is taken in parts. It is summed in float32 until the last, so that it is rounded once. */
class RunningSum {
 public:
  RunningSum(Result result, Index rows, Index columns, Index parts)
      : result(result),
        parts(parts),
        isInPlace(!result.data.isHalf() && !result.offsets),
        stride(isInPlace ? result.stride : oddLines(columns)),
        room(isInPlace || parts == 1 ? 0 : rows * stride) {}

  Result operator[](Index part) const {
    const Result sums = Result::inPlace(isInPlace ? result.data.floats() : room, stride, part > 0);
    return part < parts - 1 ? sums : Result{result.data, result.stride, result.offsets, sums.addend, stride};
  }

 private:
  const Result result;
  const Index parts;
  const bool isInPlace;
  const Index stride;
  const Scratch room;
};

/** Memory that is needed next: `rows` runs of `length` elements. It is fetched bit by bit between the multiplications.
 */
struct Upcoming {
  Elements data;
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
    step = std::min<Index>(ceilDivide(this->memory.length * memory.data.width(), std::max<Index>(depth, 1)),
                           LINE * sizeof(float));
  }

  /** With nothing left, a tile fetches `idle`, which it has already. */
  Fetch take(const float* idle) {
    if (memory.rows-- <= 0) return {reinterpret_cast<const char*>(idle), 0};
    return {std::exchange(memory.data, memory.data + memory.stride).as<char>(), step};
  }

 private:
  Upcoming memory;
  Index step;
};

struct Tile {
  const float* a[TILE_ROWS];
  void* c[TILE_ROWS];
  const float* addend;
  Index rows, lastLanes, addendStride;
  Fetch fetches[2];
};

template <int VECTORS, Arithmetic ARITHMETIC, class Element>
void multiplyTile(const Tile& tile, Index step, const float* b, Index depth) {
  // Set one by one, and never taken by reference: GCC would keep them in memory.
  Vector sums[TILE_ROWS][VECTORS];
  const float* a[TILE_ROWS];
  UNROLL for (int row = 0; row < TILE_ROWS; row++) {
    a[row] = tile.a[row];
    UNROLL for (int vector = 0; vector < VECTORS; vector++) sums[row][vector] = Vector{};
    UNROLL for (int at = 0; at < VECTORS * LANES * sizeof(Element); at += LINE * sizeof(float))
        prefetch(static_cast<char*>(tile.c[row]) + at);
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
  const Index rows = tile.rows, lastLanes = tile.lastLanes, addendStride = tile.addendStride;
  const float* const addend = tile.addend;
  UNROLL for (int row = 0; row < TILE_ROWS; row++) {
    if (row >= rows) continue;
    Element* const c = static_cast<Element*>(tile.c[row]);
    UNROLL for (int vector = 0; vector < VECTORS; vector++) {
      const Vector sum = sums[row][vector];
      const Index at = vector * LANES;
      const auto write = [=](auto lanes) INLINE {
        store(c + at, addend ? sum + load(addend + row * addendStride + at, lanes) : sum, lanes);
      };
      if (vector == VECTORS - 1 && lastLanes < LANES) write(lastLanes);
      else write(AllLanes{});
    }
  }
}

/** By its number of vectors, less one. */
template <Arithmetic ARITHMETIC, class Element>
constexpr decltype(&multiplyTile<1, ARITHMETIC, Element>) TILES[] = {
    multiplyTile<1, ARITHMETIC, Element>, multiplyTile<2, ARITHMETIC, Element>,
    multiplyTile<std::min<int>(3, PANEL / LANES), ARITHMETIC, Element>,
    multiplyTile<PANEL / LANES, ARITHMETIC, Element>};

/** `a` holds floats. For pairs it has been paired, and each panel of `b` is as its turn comes. */
template <Arithmetic ARITHMETIC>
void multiplyIn(Strided a, Index rows, const float* b, Panels panels, Result c, Upcoming upcoming = {},
                Upcoming more = {}) {
  constexpr bool IS_PAIRED = ARITHMETIC != Arithmetic::FLOATS;
  const auto* const byVectors = c.data.visit([](auto* to) { return +TILES<ARITHMETIC, ElementOf<decltype(to)>>; });
  const Index depth = IS_PAIRED ? pairsIn(panels.depth) : panels.depth, rowTiles = ceilDivide(rows, TILE_ROWS),
              tiles = rowTiles * ceilDivide(panels.columns, PANEL);
  const Index bytes = c.data.width();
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
        tile.a[row] = a.data.floats() + index * a.rowStride;
        tile.c[row] = c.data.as<char>() + (c.offset(index) + column) * bytes;
      }
      tile.addend = c.addend ? c.addend + first * c.addendStride + column : nullptr;
      tile.addendStride = c.addendStride;
      tile.fetches[0] = one.take(panel);
      tile.fetches[1] = other.take(panel);
      byVectors[vectors - 1](tile, a.depthStride, panel, depth);
    }
  }
}

/** Set for each kernel. */
inline Arithmetic productArithmetic = Arithmetic::FLOATS;

/** c = a × b. Without `more` to fetch, it fetches each panel's successor in memory. */
inline void multiply(Strided a, Index rows, const float* b, Panels panels, Result c, Upcoming upcoming = {},
                     Upcoming more = {}) {
  // Pairing a factor is repaid only if each of its numbers is used often.
  constexpr Index LEAST_FOR_PAIRS = 32;
  const Index depth = panels.depth;
  const bool isPaired = STORES_HALVES && productArithmetic != Arithmetic::FLOATS &&
                        std::min({rows, depth, panels.columns}) >= LEAST_FOR_PAIRS;
  if (!isPaired && !a.data.isHalf()) return multiplyIn<Arithmetic::FLOATS>(a, rows, b, panels, c, upcoming, more);

  const bool isByRows = a.depthStride == 1;
  const Index terms = isPaired ? pairsIn(depth) : depth, fromStride = isByRows ? a.rowStride : a.depthStride;
  const Index runs = isByRows ? rows : terms, length = isByRows ? terms : rows, stride = oddLines(length);
  const Scratch left(runs * stride);
  if (!isPaired) copyRows(left, stride, a.data, fromStride, runs, length);
  else if (isByRows) a.data.visit([&](const auto* from) { pairColumns(left, stride, from, fromStride, rows, depth); });
  else a.data.visit([&](const auto* from) { pairRows(left, stride, from, fromStride, depth, rows); });
  const auto method = !isPaired                                ? multiplyIn<Arithmetic::FLOATS>
                      : productArithmetic == Arithmetic::PAIRS ? multiplyIn<Arithmetic::PAIRS>
                                                               : multiplyIn<Arithmetic::PORTABLE_PAIRS>;
  method({left, isByRows ? stride : 1, isByRows ? 1 : stride}, rows, b, panels, c, upcoming, more);
}

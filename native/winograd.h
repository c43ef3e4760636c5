// 3×3 convolutions at stride 1 in a quarter of the multiplications: Winograd's F(4×4, 3×3), after Lavin and Gray,
// "Fast Algorithms for Convolutional Neural Networks". A 6×6 tile and the filter are each transformed, multiplied place
// by place, which over the channels is 36 matrix products, and transformed back to 4×4 outputs.
#pragma once

#include "partial_sums.h"
#include "product.h"
#include "sweep.h"

namespace winograd {

constexpr int OUT = 4, IN = 6, PLACES = IN * IN;

/** With infinity, where the polynomials are evaluated. The usual 0, ±1, ±2 round several times worse. */
constexpr double POINTS[IN - 1] = {0, 0.625, -0.625, 1.5, -1.5};

template <int ROWS, int COLUMNS>
struct Matrix {
  static constexpr int rows = ROWS, columns = COLUMNS;
  double at[ROWS][COLUMNS] = {};

  constexpr Matrix<COLUMNS, ROWS> transposed() const {
    Matrix<COLUMNS, ROWS> result;
    for (int index = 0; index < ROWS * COLUMNS; index++)
      result.at[index % COLUMNS][index / COLUMNS] = at[index / COLUMNS][index % COLUMNS];
    return result;
  }
};

/** Evaluates a polynomial of `TERMS` coefficients at each point, for a filter divided by Lagrange's denominator. */
template <int TERMS>
constexpr Matrix<IN, TERMS> evaluation(bool isDivided) {
  Matrix<IN, TERMS> matrix;
  for (int point = 0; point < IN - 1; point++) {
    double term = 1;
    for (int other = 0; other < IN - 1; other++)
      term /= isDivided && other != point ? POINTS[point] - POINTS[other] : 1;
    for (int degree = 0; degree < TERMS; degree++, term *= POINTS[point]) matrix.at[point][degree] = term;
  }
  matrix.at[IN - 1][TERMS - 1] = 1;
  return matrix;
}

/** Each row holds the polynomial whose roots are the other points. */
constexpr Matrix<IN, IN> interpolation() {
  Matrix<IN, IN> matrix;
  for (int point = 0; point < IN; point++) {
    double* terms = matrix.at[point];
    terms[0] = 1;
    for (int other = 0; other < IN - 1; other++) {
      if (other == point) continue;
      for (int degree = IN - 1; degree >= 0; degree--)
        terms[degree] = (degree ? terms[degree - 1] : 0) - POINTS[other] * terms[degree];
    }
  }
  return matrix;
}

constexpr auto FROM_INPUT = interpolation();
constexpr auto FROM_FILTER = evaluation<3>(true);
constexpr auto FROM_OUTPUT = evaluation<OUT>(false);
constexpr auto TO_FILTER = FROM_FILTER.transposed();
constexpr auto TO_OUTPUT = FROM_OUTPUT.transposed();

/** Row `row` of M times a column of vectors. Unrolled, the zeros and ones of M cost nothing. */
template <const auto& M>
INLINE inline Vector combine(int row, const Vector* column) {
  Vector sum = splat(-0.0f);
  UNROLL for (int index = 0; index < M.columns; index++) {
    if (M.at[row][index] != 0) sum += float(M.at[row][index]) * column[index];
  }
  return sum;
}

/** M X Mᵀ for a vector of channels. `from` and `to` give the address of each of a square's places. */
template <const auto& M, class From, class To>
INLINE inline void transform(const From& from, const To& to) {
  Vector half[M.rows][M.columns];
  UNROLL for (int column = 0; column < M.columns; column++) {
    Vector values[M.columns];
    UNROLL for (int row = 0; row < M.columns; row++) values[row] = load(from(row * M.columns + column));
    UNROLL for (int row = 0; row < M.rows; row++) half[row][column] = combine<M>(row, values);
  }
  UNROLL for (int row = 0; row < M.rows; row++) {
    UNROLL for (int column = 0; column < M.rows; column++) {
      store(to(row * M.rows + column), combine<M>(column, half[row]));
    }
  }
}

/** A matrix for each of the 36 places. The odd number of lines keeps them from sharing the cache's sets. */
struct Transformed {
  const Index stride;
  const Scratch memory;

  explicit Transformed(Index size) : stride((ceilDivide(size, LINE) | 1) * LINE), memory(PLACES * stride) {}
  float* operator[](Index place) const { return memory + place * stride; }

  /** For `transform`: one offset in every place's matrix. */
  auto across(Index offset) const {
    return [first = memory + offset, stride = stride](int place) INLINE { return first + place * stride; };
  }
};

/** The sweep's target in tiles of 4×4. */
struct Tiling {
  const Sweep& sweep;
  const Pair grid{ceilDivide(sweep.target.height, OUT), ceilDivide(sweep.target.width, OUT)};
  /** Of a tile's source, from its first output. */
  const Pair corner{std::min(sweep.taps[0].down, sweep.taps[8].down),
                    std::min(sweep.taps[0].right, sweep.taps[8].right)};
  const Index count = sweep.batch * grid.down * grid.right;

  Place origin(Index tile) const {
    return {tile / grid.right / grid.down, tile / grid.right % grid.down * OUT, tile % grid.right * OUT};
  }

  /** Calls `work(pixels)` with the address of each pixel of a square of a map, or `outside` where the map has none. */
  template <int SIDE, class Work>
  INLINE void withSquare(Index tile, Elements map, MapShape shape, Pair shift, float* outside, const Work& work) const {
    const Place first = origin(tile);
    map.visit([&](auto* typed) INLINE {
      decltype(typed) pixels[SIDE * SIDE];
      for (int place = 0; place < SIDE * SIDE; place++) {
        const Index row = first.row + shift.down + place / SIDE, column = first.column + shift.right + place % SIDE;
        pixels[place] = shape.holds(row, column) ? typed + shape.offset(first.picture, row, column)
                                                 : reinterpret_cast<decltype(typed)>(outside);
      }
      work(pixels);
    });
  }

  /** Into [tile, channel]. */
  void transformSource(const Transformed& to, Elements source, Range tiles, Index channels) const {
    const Scratch zeros(channels);
    fill(zeros, 0, channels);
    for (Index tile = tiles.first; tile < tiles.end; tile++) {
      withSquare<IN>(tile, source, sweep.source, corner, zeros, [&](const auto& pixels) INLINE {
        for (Index channel = 0; channel < channels; channel += LANES) {
          transform<FROM_INPUT>([&](int place) INLINE { return pixels[place] + channel; },
                                to.across((tile - tiles.first) * rowStride(channels) + channel));
        }
      });
    }
  }

  /** Some channels of the pixels that these tiles are the first to need, in whole rows of the map. */
  Upcoming pixelsOf(Elements map, MapShape shape, Index channels, Range tiles, Index down) const {
    const auto start = [&](Index tile) {
      const Place place = origin(roundUp(tile, grid.right));
      return shape.offset(place.picture, place.row + down, 0);
    };
    return {map + start(tiles.first), (start(tiles.end) - start(tiles.first)) / shape.channels, channels,
            shape.channels};
  }

  static Index rowStride(Index channels) { return channels % (8 * LINE) ? channels : channels + LINE; }
};

/** Whether the sweep is of this kind, and large enough to repay the transforms and the tiles that overhang. */
inline bool suits(const Window& window, const Sweep& sweep, Index groups) {
  constexpr Index LEAST_TILES = 48;
  if (window.kernel.down != 3 || window.kernel.right != 3 || window.stride.down != 1 || window.stride.right != 1)
    return false;
  if (sweep.source.channels / groups % LANES || sweep.target.channels / groups % LANES) return false;
  const Index tiles = Tiling{sweep}.count;
  return tiles >= LEAST_TILES && 2 * sweep.places() > tiles * OUT * OUT;
}

/** Makes `outputs` channels of each group, from those that `filter` and `target` point at. */
inline void convolveSome(const Sweep& sweep, Index groups, Index outputs, Elements source, const float* filter,
                         Elements target) {
  const Tiling tiling{sweep};
  const Index channels = sweep.source.channels / groups, allOutputs = sweep.target.channels,
              groupStride = allOutputs / groups;
  // Few tiles stay in the cache. But each block reads the whole filter, so a large filter needs more.
  const Index mostTiles = channels * outputs <= 64 * 64 ? 12 : 48;
  const Index leastBlocks = ceilDivide(tiling.count, mostTiles);
  const Parts columns(outputs, PANEL, ceilDivide(pool->threads, leastBlocks * groups));
  const Parts blocks(tiling.count, TILE_ROWS, evenlyShared(leastBlocks, columns.count * groups));

  const Panels panels{channels, outputs};
  const Transformed filters(groups * panels.size());
  const float* taps[9];
  for (const Tap& tap : sweep.taps) {
    taps[(tap.down - tiling.corner.down) * 3 + tap.right - tiling.corner.right] =
        filter + tap.index * channels * allOutputs;
  }
  inRanges(groups * channels, PLACES * outputs, [&](Range range) {
    for (Index item = range.first; item < range.end; item++) {
      const Index row = item % channels, group = item / channels;
      for (Index column = 0; column < outputs; column += LANES) {
        const Index offset = row * allOutputs + group * groupStride + column;
        transform<FROM_FILTER>([&](int tap) INLINE { return taps[tap] + offset; },
                               filters.across(group * panels.size() + panels.offset(row, column)));
      }
    }
  });

  const Index inStride = Tiling::rowStride(channels), outStride = Tiling::rowStride(columns.longest());
  inRanges(columns.count * blocks.count * groups, LEAST_TASK, [&](Range items) {
    const Transformed inputs(blocks.longest() * inStride), products(blocks.longest() * outStride);
    const Scratch discarded(outputs);
    for (Index item = items.first; item < items.end; item++) {
      const Index group = item % groups, block = item / groups % blocks.count;
      const Range tiles = blocks[block], own = columns[item / groups / blocks.count];
      tiling.transformSource(inputs, source + group * channels, tiles, channels);
      const Elements ownTarget = target + group * groupStride + own.first;
      const Upcoming toRead =
          tiling.pixelsOf(source, sweep.source, sweep.source.channels, blocks[block + 1], 1).part(group, groups);
      const Upcoming toWrite = tiling.pixelsOf(ownTarget, sweep.target, own.size(), tiles, 0);
      for (Index place = 0; place < PLACES; place++) {
        const float* right = filters[place] + group * panels.size() + own.first * channels;
        const Upcoming upcoming = (place % 2 ? toWrite : toRead).part(place / 2, PLACES / 2);
        multiplyIn<Arithmetic::FLOATS>({inputs[place], inStride, 1}, tiles.size(), right, {channels, own.size()},
                                       {products[place], outStride}, upcoming);
      }
      for (Index tile = tiles.first; tile < tiles.end; tile++) {
        tiling.withSquare<OUT>(tile, ownTarget, sweep.target, {0, 0}, discarded, [&](const auto& pixels) INLINE {
          for (Index column = 0; column < own.size(); column += LANES) {
            transform<TO_OUTPUT>(products.across((tile - tiles.first) * outStride + column),
                                 [&](int place) INLINE { return pixels[place] + column; });
          }
        });
      }
    }
  });
}

/** As `convolveByPatches`. A transformed filter is four times the size, so a large one is taken in parts. */
inline void convolve(const Sweep& sweep, Index groups, Elements source, const float* filter, Elements target) {
  constexpr Index MOST_PAIRS = 512 * 256;
  const Index outputs = sweep.target.channels / groups;
  const Parts parts(outputs, PANEL, ceilDivide(sweep.source.channels * outputs, MOST_PAIRS));
  for (Index part = 0; part < parts.count; part++) {
    convolveSome(sweep, groups, parts[part].size(), source, filter + parts[part].first, target + parts[part].first);
  }
}

/** The transposed algorithm: the products of x's and dy's transforms are summed over the tiles, then transformed back.
 */
inline void filterGradient(const Sweep& sweep, Index groups, Elements x, Elements dy, float* dfilter) {
  constexpr Index MOST_CHANNELS = 64, MOST_TILES = 64;
  const Tiling tiling{sweep};
  const Index channels = sweep.source.channels / groups, allOutputs = sweep.target.channels,
              outputs = allOutputs / groups;
  const Parts rows = Parts::ofAtMost(channels, LANES, MOST_CHANNELS),
              columns = Parts::ofAtMost(outputs, PANEL, MOST_CHANNELS);
  const Index blocks = groups * rows.count * columns.count;
  const Parts shares(tiling.count, 1, std::min(ceilDivide(enoughTasks() / 2, blocks), tiling.count / MOST_TILES));
  const PartialSums sums(dfilter, 9 * channels * allOutputs, shares.count);

  inParallel(shares.count * blocks, [&](Index task) {
    const Index share = task / blocks, group = task % groups, block = task % blocks / groups;
    const Range ownRows = rows[block % rows.count], own = columns[block / rows.count], ownTiles = shares[share];
    const Index inStride = Tiling::rowStride(ownRows.size()), firstOutput = group * outputs + own.first;
    const Parts depths = Parts::ofAtMost(ownTiles.size(), 1, MOST_TILES);
    const Transformed inputs(depths.longest() * inStride), gradients(depths.longest() * own.size()),
        products(ownRows.size() * own.size());
    const Scratch zeros(own.size());
    fill(zeros, 0, own.size());
    for (Index part = 0; part < depths.count; part++) {
      const Range tiles{ownTiles.first + depths[part].first, ownTiles.first + depths[part].end};
      const Panels panels{tiles.size(), own.size()};
      tiling.transformSource(inputs, x + group * channels + ownRows.first, tiles, ownRows.size());
      for (Index tile = tiles.first; tile < tiles.end; tile++) {
        tiling.withSquare<OUT>(tile, dy + firstOutput, sweep.target, {0, 0}, zeros, [&](const auto& pixels) INLINE {
          for (Index column = 0; column < own.size(); column += LANES) {
            transform<FROM_OUTPUT>([&](int place) INLINE { return pixels[place] + column; },
                                   gradients.across(panels.offset(tile - tiles.first, column)));
          }
        });
      }
      for (Index place = 0; place < PLACES; place++) {
        const Upcoming nextInputs{inputs[place + 1], tiles.size(), inStride, inStride};
        multiplyIn<Arithmetic::FLOATS>({inputs[place], 1, inStride}, ownRows.size(), gradients[place], panels,
                                       Result::inPlace(products[place], own.size(), part > 0), nextInputs);
      }
    }
    for (Index row = 0; row < ownRows.size(); row++) {
      for (Index column = 0; column < own.size(); column += LANES) {
        float* const first = sums[share] + (ownRows.first + row) * allOutputs + firstOutput + column;
        transform<TO_FILTER>(products.across(row * own.size() + column),
                             [&](int tap) INLINE { return first + tap * channels * allOutputs; });
      }
    }
  });
  sums.addUp();
}

}  // namespace winograd

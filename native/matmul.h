// Products of whole matrices: linear layers and 1×1 convolutions, both ways.
#pragma once

#include "epilogue.h"
#include "partial_sums.h"
#include "product.h"

struct Extent {
  Index rows, depth, columns;
};

/** c = a × b, with b stored as [depth, columns] or transposed. b is packed once, and each task takes some of a's rows.
 */
inline void multiplyRows(Extent extent, Elements a, Elements b, bool isTransposed, Elements c,
                         const Epilogue& epilogue) {
  constexpr Index MOST_ROWS = 120, MOST_COLUMNS = 512;
  const Index depth = extent.depth, columns = extent.columns, width = roundUp(columns, LANES);
  const Parts depths = Parts::ofAtMost(depth, LANES, PANEL_DEPTH);
  const Index leastBlocks = ceilDivide(extent.rows, MOST_ROWS);
  const Parts strips(columns, PANEL,
                     std::max(ceilDivide(enoughTasks(), leastBlocks), ceilDivide(columns, MOST_COLUMNS)));
  const Parts blocks(extent.rows, TILE_ROWS, evenlyShared(leastBlocks, strips.count));

  const Scratch packed(depth * width);
  inRanges(ceilDivide(columns, PANEL), PANEL * depth, [&](Range panels) {
    const Index first = panels.first * PANEL, end = std::min(columns, panels.end * PANEL);
    for (Index part = 0; part < depths.count; part++) {
      const Range rows = depths[part];
      const Panels layout{rows.size(), columns};
      if (isTransposed) layout.packTransposed(packed + rows.first * width, b + rows.first, depth, first, end);
      else layout.pack(packed + rows.first * width, b + rows.first * columns, columns, first, end);
    }
  });

  inRanges(blocks.count * strips.count, blocks.longest() * strips.longest() * (1 + depth / LANES), [&](Range items) {
    Epilogue::Finisher finisher(epilogue);
    for (Index item = items.first; item < items.end; item++) {
      const Index block = item / strips.count, strip = item % strips.count;
      const Range rows = blocks[block], own = strips[strip], later = blocks[block + 1];
      const Upcoming upcoming{a + later.first * depth, std::max<Index>(0, later.size()), depth, depth};
      const RunningSum sum({c + rows.first * columns + own.first, columns}, rows.size(), own.size(), depths.count);
      for (Index part = 0; part < depths.count; part++) {
        const Range terms = depths[part];
        multiply({a + rows.first * depth + terms.first, depth, 1}, rows.size(),
                 packed + terms.first * width + own.first * terms.size(), {terms.size(), own.size()}, sum[part],
                 upcoming.part(strip * depths.count + part, strips.count * depths.count));
      }
      finisher.finish(rows.first * columns + own.first, rows.size(), own.size(), columns);
    }
  });
}

/** c = aᵀ × b, as a weight's gradient is. The depth is long, so both are copied into the cache a piece at a time. */
inline void multiplyColumns(Extent extent, Elements a, Elements b, bool isTransposed, float* c) {
  constexpr Index MOST_ROWS = 384, MOST_COLUMNS = 384, MOST_DEPTH = 128;
  const Parts rows = Parts::ofAtMost(extent.rows, TILE_ROWS, MOST_ROWS);
  const Parts columns = Parts::ofAtMost(extent.columns, PANEL, MOST_COLUMNS);
  const Index blocks = rows.count * columns.count;
  const Parts shares(extent.depth, 1,
                     std::min(evenlyShared(ceilDivide(enoughTasks() / 2, blocks), blocks), extent.depth / MOST_DEPTH));
  const PartialSums sums(c, extent.rows * extent.columns, shares.count);

  inParallel(shares.count * blocks, [&](Index task) {
    const Index share = task / blocks;
    const Range ownRows = rows[task % rows.count], own = columns[task % blocks / rows.count], terms = shares[share];
    const Index stride = oddLines(ownRows.size());
    const Scratch left(MOST_DEPTH * stride), right(Panels{MOST_DEPTH, own.size()}.size());
    const Parts depths = Parts::ofAtMost(terms.size(), 1, MOST_DEPTH);
    for (Index part = 0; part < depths.count; part++) {
      const Index first = terms.first + depths[part].first, count = depths[part].size();
      const Index later = std::max<Index>(0, depths[part + 1].size());
      const Elements ofA = a + first * extent.rows + ownRows.first, ofB = b + first * extent.columns + own.first;
      const Panels panels{count, own.size()};
      copyRows(left, stride, ofA, extent.rows, count, ownRows.size());
      if (isTransposed) panels.packTransposed(right, b + own.first * extent.depth + first, extent.depth, 0, own.size());
      else panels.pack(right, ofB, extent.columns, 0, own.size());
      multiply({left, 1, stride}, ownRows.size(), right, panels,
               Result::inPlace(sums[share] + ownRows.first * extent.columns + own.first, extent.columns, part > 0),
               {ofA + count * extent.rows, later, ownRows.size(), extent.rows},
               {ofB + count * extent.columns, later, own.size(), extent.columns});
    }
  });
  sums.addUp();
}

/** a, b → `count` products. */
inline void matmul(Call& call) {
  const Index count = call.next();
  const Extent extent{call.next(), call.next(), call.next()};
  const bool transposesA = call.next(), transposesB = call.next(), finishesInPieces = count == 1 && !transposesA;
  const Epilogue epilogue(call), none;
  for (Index index = 0; index < count; index++) {
    const Elements a = call.inputs[0] + index * extent.rows * extent.depth;
    const Elements b = call.inputs[1] + index * extent.depth * extent.columns;
    const Elements c = call.outputs[0] + index * extent.rows * extent.columns;
    if (transposesA) multiplyColumns(extent, a, b, transposesB, c.floats());
    else multiplyRows(extent, a, b, transposesB, c, finishesInPieces ? epilogue : none);
  }
  if (!finishesInPieces) epilogue.finishAll();
}

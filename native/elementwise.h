// Kernels that pass over their elements once, and sum nothing.
#pragma once

#include "expression.h"
#include "threads.h"

template <class Work>
void eachBlock(const Expression& expression, const Work& work) {
  inRanges(ceilDivide(expression.size, BLOCK), BLOCK, [&](Range blocks) {
    Evaluator evaluator(expression, blocks.first * BLOCK);
    for (Index at = blocks.first * BLOCK; at < blocks.end * BLOCK; at += BLOCK) {
      work(evaluator, at, std::min(BLOCK, expression.size - at));
    }
  });
}

inline void evaluate(const Expression& expression, Elements y) {
  eachBlock(expression, [y](Evaluator& evaluator, Index at, Index count) {
    prefetchAfter(y + at, count);
    evaluator.advance(count, y + at);
  });
}

inline void map(Call& call) { evaluate(Expression(call), call.outputs[0]); }

/** Overwrites the inputs that follow the expression's own, one for each result. They are variables' buffers. */
inline void update(Call& call) {
  const Expression expression(call);
  eachBlock(expression, [&](Evaluator& evaluator, Index at, Index count) {
    evaluator.advance(count);
    for (Index index = 0; index < Index(expression.results.size()); index++) {
      copy(call.inputs[expression.inputCount + index] + at, evaluator.result(index), count);
    }
  });
  *call.outputs[0].floats() = 0;
}

/** Joins a piece of each input's rows: both concatenation and slicing. */
inline void joinRows(Call& call) {
  struct Piece {
    Elements data;
    Index stride, length;
  };
  const Index rows = call.next();
  std::vector<Piece> pieces;
  Index width = 0;
  for (const Elements input : call.inputs) {
    pieces.push_back({input + call.next(), call.next(), call.next()});
    width += pieces.back().length;
  }
  inRanges(rows, width, [&](Range range) {
    Elements to = call.outputs[0] + range.first * width;
    for (Index row = range.first; row < range.end; row++) {
      for (const Piece& piece : pieces) {
        copy(to, piece.data + row * piece.stride, piece.length);
        to = to + piece.length;
      }
    }
  });
}

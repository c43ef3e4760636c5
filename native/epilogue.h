// What a product's kernel makes of each piece of its result while that is in the cache: a bias, an activation, a
// residual.
#pragma once

#include <optional>
#include <utility>

#include "elementwise.h"

/**
 * The product goes to the call's first output, and the expression's result to its last, which may be the same. The
 * expression reads the product, and the inputs after the two factors.
 */
class Epilogue {
 public:
  Epilogue() = default;

  explicit Epilogue(Call& call) : result(call.outputs.back()) {
    if (!call.next()) return;
    Call own = call;
    own.inputs.erase(own.inputs.begin());
    own.inputs[0] = call.outputs[0];
    expression.emplace(own);
    call.numbers = own.numbers;
  }

  /** For a kernel that cannot do it piece by piece. */
  void finishAll() const {
    if (expression) evaluate(*expression, result);
  }

  /** One thread's. */
  class Finisher {
   public:
    explicit Finisher(const Epilogue& epilogue) : result(epilogue.result) {
      if (epilogue.expression) evaluator.emplace(*epilogue.expression, 0);
    }

    /** `rows` runs of `length` elements, which begin `stride` apart. */
    void finish(Index first, Index rows, Index length, Index stride) {
      if (!evaluator) return;
      if (length == stride) length *= std::exchange(rows, 1);
      for (Index start = first; start < first + rows * stride; start += stride) {
        evaluator->moveTo(start);
        for (Index at = start; at < start + length; at += BLOCK) {
          const Index count = std::min(BLOCK, start + length - at);
          prefetchAfter(result + at, count);
          evaluator->advance(count, result + at);
        }
      }
    }

   private:
    const Elements result;
    std::optional<Evaluator> evaluator;
  };

 private:
  Elements result;
  std::optional<Expression> expression;
};

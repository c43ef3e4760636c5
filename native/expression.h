// Interprets element-wise expressions a block at a time, so that only their operands and results pass through memory.
#pragma once

#include <vector>

#include "call.h"
#include "functions.h"
#include "scratch.h"

/** In the order of `OPCODES` in src/backends/cpu/expression.ts. */
enum class Operator {
  add,
  subtract,
  multiply,
  divide,
  power,
  exp,
  log,
  sqrt,
  sigmoid,
  relu,
  relu6,
  reluGradient,
  relu6Gradient,
  greater,
  equal,
  where,
  detach,
  gelu,
  geluSlope,
  silu,
  siluSlope,
  hardSwish,
  hardSwishSlope,
};

/** The floats that are worked out at once. An expression's temporaries must fit the first-level cache. */
constexpr Index BLOCK = 256;

/** An input, as it is stretched over the elements that an expression walks. */
struct Operand {
  struct Axis {
    Index length, stride;
  };
  Elements data;
  /** Innermost first. A stride of 0 stretches. */
  std::vector<Axis> axes;

  bool isWhole() const { return axes.size() == 1 && axes[0].stride == 1; }

  /** After how many elements it repeats, if that is soon, as a scalar or a channel's value does. Else 0. */
  Index shortPeriod() const {
    if (axes.size() > 2 || axes.back().stride != 0) return 0;
    const Index period = axes.size() == 1 ? 1 : axes[0].length;
    return period <= 16 * BLOCK ? period : 0;
  }

  float valueAt(Index offset) const { return data.isHalf() ? load(data + offset, Index{1})[0] : data.floats()[offset]; }

  void read(float* to, Index first, Index count) const {
    for (const float* end = to + count; to < end;) {
      Index offset = 0, rest = first;
      for (const Axis& axis : axes) {
        offset += rest % axis.length * axis.stride;
        rest /= axis.length;
      }
      const Index run = std::min(end - to, axes[0].length - first % axes[0].length);
      if (axes[0].stride == 0) fill(to, valueAt(offset), run);
      else copy(to, data + offset, run);
      to += run;
      first += run;
    }
  }
};

/** Slots number its operands, which are the call's first inputs and then its constants, and then its instructions. */
struct Expression {
  struct Instruction {
    Operator operation;
    Index a, b, c;
  };
  Index size;
  Index inputCount;
  std::vector<Operand> operands;
  std::vector<Instruction> instructions;
  std::vector<Index> results;

  explicit Expression(Call& call) : size(call.next()), inputCount(call.next()) {
    for (Index input = 0; input < inputCount; input++) {
      operands.push_back({call.inputs[input], {}});
      for (Index axes = call.next(); axes > 0; axes--) operands.back().axes.push_back({call.next(), call.next()});
    }
    for (Index constants = call.next(); constants > 0; constants--) operands.push_back({call.constants++, {{size, 0}}});
    for (Index count = call.next(); count > 0; count--) {
      instructions.push_back({static_cast<Operator>(call.next()), call.next(), call.next(), call.next()});
    }
    for (Index count = call.next(); count > 0; count--) results.push_back(call.next());
  }
};

/** Activations select rather than clamp, so that a NaN is passed on and shows in the loss. */
inline void execute(Operator operation, float* to, const float* a, const float* b, const float* c, Index count) {
  const Vector zero = splat(0), one = splat(1), six = splat(6);
  const auto each = [=](const auto& compute) INLINE {
    eachVectorUnrolled(count, [=](Index at, auto lanes) INLINE {
      store(to + at, compute(load(a + at, lanes), load(b + at, lanes), load(c + at, lanes)), lanes);
    });
  };
  using V = Vector;
  switch (operation) {
    case Operator::add: return each([=](V x, V y, V) { return x + y; });
    case Operator::subtract: return each([=](V x, V y, V) { return x - y; });
    case Operator::multiply: return each([=](V x, V y, V) { return x * y; });
    case Operator::divide: return each([=](V x, V y, V) { return x / y; });
    case Operator::power: return each([=](V x, V y, V) { return power(x, y); });
    case Operator::exp: return each([=](V x, V, V) { return exponential(x); });
    case Operator::log: return each([=](V x, V, V) { return logarithm(x); });
    case Operator::sqrt: return each([=](V x, V, V) { return squareRoot(x); });
    case Operator::sigmoid: return each([=](V x, V, V) { return one / (one + exponential(-x)); });
    case Operator::relu: return each([=](V x, V, V) { return x < zero ? zero : x; });
    case Operator::relu6: return each([=](V x, V, V) { return x < zero ? zero : x > six ? six : x; });
    case Operator::reluGradient: return each([=](V dy, V y, V) { return y > zero ? dy : zero; });
    case Operator::relu6Gradient: return each([=](V dy, V y, V) { return (y > zero) & (y < six) ? dy : zero; });
    case Operator::greater: return each([=](V x, V y, V) { return x > y ? one : zero; });
    case Operator::equal: return each([=](V x, V y, V) { return x == y ? one : zero; });
    case Operator::where: return each([=](V condition, V x, V y) { return condition != zero ? x : y; });
    case Operator::detach: return each([=](V x, V, V) { return x; });
    case Operator::gelu: return each([=](V x, V, V) INLINE { return gelu(x); });
    case Operator::geluSlope: return each([=](V x, V, V) INLINE { return geluSlope(x); });
    case Operator::silu: return each([=](V x, V, V) INLINE { return silu(x); });
    case Operator::siluSlope: return each([=](V x, V, V) INLINE { return siluSlope(x); });
    case Operator::hardSwish: return each([=](V x, V, V) INLINE { return hardSwish(x); });
    case Operator::hardSwishSlope: return each([=](V x, V, V) INLINE { return hardSwishSlope(x); });
  }
}

/** Asks for the block that follows the next one. Memory then works while the instructions run. */
inline void prefetchAfter(Elements block, Index count) { prefetch(block + 2 * BLOCK, count); }

/** One thread's walk through an expression's elements. */
class Evaluator {
 public:
  Evaluator(const Expression& expression, Index first) : expression(expression), memory(floatsFor(expression)) {
    float* free = memory;
    for (const Operand& operand : expression.operands) {
      const Index period = periodOf(operand);
      sources.push_back({free, period, 0, operand.isWhole()});
      if (period) repeat(free, operand, period + BLOCK);
      free += roundUp(period, LINE) + BLOCK;
    }
    temporaries = free;
    slots.resize(expression.operands.size() + expression.instructions.size());
    moveTo(first);
  }

  void moveTo(Index element) {
    position = element;
    for (Source& source : sources) source.phase = source.period > 1 ? element % source.period : 0;
  }

  /** Works out the next `count` elements, at most a block. The last instruction writes to `destination`, if given. */
  void advance(Index count, Elements destination = {}) {
    const float** slot = slots.data();
    const Operand* operand = expression.operands.data();
    for (Source& source : sources) *slot++ = fetch(*operand++, source, count);
    const bool writesInPlace = destination && !destination.isHalf();
    float* to = temporaries;
    for (const Expression::Instruction& instruction : expression.instructions) {
      if (writesInPlace && &instruction == &expression.instructions.back()) to = destination.floats();
      execute(instruction.operation, to, slots[instruction.a], slots[instruction.b], slots[instruction.c], count);
      *slot++ = to;
      to += BLOCK;
    }
    if (destination.isHalf()) copy(destination, slots.back(), count);
    position += count;
  }

  const float* result(Index index = 0) const { return slots[expression.results[index]]; }

 private:
  /** An operand that repeats is laid out once, and read from `phase`. */
  struct Source {
    float* block;
    Index period, phase;
    bool isWhole;
  };

  const Expression& expression;
  Index position;
  const Scratch memory;
  float* temporaries;
  std::vector<Source> sources;
  std::vector<const float*> slots;

  /** At least a block, so that a phase passes it at most once in a step. A scalar's phase never moves. */
  static Index periodOf(const Operand& operand) {
    const Index period = operand.shortPeriod();
    return period <= 1 ? period : roundUp(BLOCK, period);
  }

  static Index floatsFor(const Expression& expression) {
    Index count = expression.instructions.size() * BLOCK;
    for (const Operand& operand : expression.operands) count += roundUp(periodOf(operand), LINE) + BLOCK;
    return count;
  }

  static void repeat(float* to, const Operand& operand, Index count) {
    const Index period = operand.shortPeriod();
    if (period == 1) return fill(to, operand.valueAt(0), count);
    for (Index at = 0; at < count; at += period) copy(to + at, operand.data, std::min(period, count - at));
  }

  const float* fetch(const Operand& operand, Source& source, Index count) {
    if (source.isWhole) {
      prefetchAfter(operand.data + position, count);
      return asFloats(operand.data + position, source.block, count);
    }
    const float* block = source.block + source.phase;
    if (source.period == 0) operand.read(source.block, position, count);
    if (source.period > 1 && (source.phase += count) >= source.period) source.phase -= source.period;
    return block;
  }
};

// Sums and maxima over the middle axis of [outer, rows, channels], and batch norm's two reductions.
#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <numeric>

#include "expression.h"
#include "threads.h"

struct Sum {
  static constexpr float NOTHING = 0;
  template <class Number>
  static Number of(Number a, Number b) {
    return a + b;
  }
};

struct Maximum {
  static constexpr float NOTHING = -INFINITY;
  static Vector of(Vector a, Vector b) { return maximum(a, b); }
  static double of(double a, double b) { return b > a || b != b ? b : a; }
};

/**
 * Gives [outer, TERMS, channels]. Neighbouring rows are taken as one stretch of whole vectors. Some stretches are
 * gathered in float32, and those totals in double precision, so the error does not grow with the rows.
 *
 * `terms(evaluator, at, count)` advances the evaluator, and gives a function from a place in that block to its terms.
 */
template <class Combine, int TERMS, class Terms>
std::vector<double> reduceRows(const Expression& expression, Index outer, Index channels, const Terms& terms) {
  constexpr Index STRETCHES_IN_FLOAT = 64, LEAST_ROWS = 32;
  const Index rows = expression.size / outer / channels;
  const Index rowsInStretch =
      std::min(rows, roundUp(std::max<Index>(1, BLOCK / channels), LANES / std::gcd(LANES, channels)));
  const Index stretch = rowsInStretch * channels, room = roundUp(stretch, LANES), width = TERMS * channels;
  const Index mostParts = rows / std::max<Index>(LEAST_ROWS, LEAST_TASK / channels);
  const Parts parts(rows, rowsInStretch, std::min(ceilDivide(2 * enoughTasks(), outer), mostParts));
  const std::unique_ptr<double[]> partial(new double[outer * parts.count * width]);

  const auto reducePart = [&](Evaluator& evaluator, Index first, Index end, float* gathered, double* totals) {
    std::fill_n(totals, width, Combine::NOTHING);
    while (first < end) {
      fill(gathered, Combine::NOTHING, TERMS * room);
      for (const Index stop = std::min(end, first + STRETCHES_IN_FLOAT * stretch); first < stop;) {
        for (Index place = 0, count; place < stretch && first < stop; place += count, first += count) {
          count = std::min({BLOCK, stretch - place, stop - first});
          const auto termsAt = terms(evaluator, first, count);
          float* const into = gathered + place;
          eachVector(count, [&, into, room](Index at, auto lanes) INLINE {
            const std::array<Vector, TERMS> values = termsAt(at, lanes);
            UNROLL for (int term = 0; term < TERMS; term++) {
              float* const total = into + term * room + at;
              store(total, Combine::of(load(total, lanes), values[term]), lanes);
            }
          });
        }
      }
      for (int term = 0; term < TERMS; term++) {
        for (Index row = 0; row < rowsInStretch; row++) {
          const float* from = gathered + term * room + row * channels;
          double* to = totals + term * channels;
          for (Index channel = 0; channel < channels; channel++)
            to[channel] = Combine::of(to[channel], double(from[channel]));
        }
      }
    }
  };
  inRanges(outer * parts.count, parts.longest() * channels, [&](Range range) {
    const auto startOf = [&](Index item) {
      return (item / parts.count * rows + parts[item % parts.count].first) * channels;
    };
    const Scratch gathered(TERMS * room);
    Evaluator evaluator(expression, startOf(range.first));
    for (Index item = range.first; item < range.end; item++) {
      reducePart(evaluator, startOf(item), startOf(item + 1), gathered, &partial[item * width]);
    }
  });

  std::vector<double> totals(outer * width, Combine::NOTHING);
  inRanges(width, outer * parts.count, [&](Range own) {
    for (Index item = 0; item < outer * parts.count; item++) {
      double* to = &totals[item / parts.count * width];
      for (Index at = own.first; at < own.end; at++) to[at] = Combine::of(to[at], partial[item * width + at]);
    }
  });
  return totals;
}

template <class Combine>
void reduce(Call& call) {
  const Expression expression(call);
  const Index outer = call.next(), channels = call.next();
  const auto totals = reduceRows<Combine, 1>(expression, outer, channels, [](Evaluator& evaluator, Index, Index count) {
    evaluator.advance(count);
    return [x = evaluator.result()](Index at, auto lanes) INLINE { return std::array<Vector, 1>{load(x + at, lanes)}; };
  });
  std::copy(totals.begin(), totals.end(), call.outputs[0].floats());
}

/**
 * x, scale → mean, variance, gain. It measures from one of each channel's own values: the mean square less the squared
 * mean would lose the variance of a channel far from zero.
 */
inline void moments(Call& call) {
  Expression expression(call);
  const Index channels = call.next(), rows = expression.size / channels;
  const float epsilon = call.nextConstant();
  const Scratch room(channels);
  const float *origin = asFloats(call.inputs[0] + call.next() * channels, room, channels),
              *scale = call.inputs[1].floats();
  expression.operands.push_back({origin, {{channels, 1}, {rows, 0}}});
  expression.results.push_back(expression.operands.size() - 1);
  const auto sums = reduceRows<Sum, 2>(expression, 1, channels, [](Evaluator& evaluator, Index, Index count) {
    evaluator.advance(count);
    return [x = evaluator.result(0), from = evaluator.result(1)](Index at, auto lanes) INLINE {
      const Vector offset = load(x + at, lanes) - load(from + at, lanes);
      return std::array<Vector, 2>{offset, offset * offset};
    };
  });
  for (Index channel = 0; channel < channels; channel++) {
    const double offset = sums[channel] / rows;
    const double variance = std::max(sums[channels + channel] / rows - offset * offset, 0.0);
    call.outputs[0].floats()[channel] = origin[channel] + offset;
    call.outputs[1].floats()[channel] = variance;
    call.outputs[2].floats()[channel] = scale[channel] / std::sqrt(variance + epsilon);
  }
}

/** The expression gives dy, x and the mean. Then variance, gain → dscale, dshift, slope, and dy if it is wanted. */
inline void gradientSums(Call& call) {
  const Expression expression(call);
  const Index channels = call.next(), rows = expression.size / channels;
  const float epsilon = call.nextConstant();
  const float *variance = call.inputs[expression.inputCount].floats(),
              *gain = call.inputs[expression.inputCount + 1].floats();
  const Elements kept = call.outputs.size() > 3 ? call.outputs[3] : Elements{};
  const auto sums = reduceRows<Sum, 2>(expression, 1, channels, [kept](Evaluator& evaluator, Index first, Index count) {
    evaluator.advance(count, kept ? kept + first : kept);
    return [dy = evaluator.result(0), x = evaluator.result(1), mean = evaluator.result(2)](Index at, auto lanes)
               INLINE {
                 const Vector gradient = load(dy + at, lanes);
                 return std::array<Vector, 2>{gradient, gradient * (load(x + at, lanes) - load(mean + at, lanes))};
               };
  });
  for (Index channel = 0; channel < channels; channel++) {
    const double inverse = 1 / std::sqrt(double(variance[channel]) + epsilon);
    const double dscale = sums[channels + channel] * inverse;
    call.outputs[0].floats()[channel] = dscale;
    call.outputs[1].floats()[channel] = sums[channel];
    call.outputs[2].floats()[channel] = gain[channel] * inverse * dscale / rows;
  }
}

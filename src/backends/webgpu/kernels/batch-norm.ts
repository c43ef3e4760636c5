// Batch norm's two reductions. What follows each is an ordinary element-wise expression (see fusion.ts).

import { formatShape, sizeOf } from '../../../graph/shape.ts';
import { type Lanes, lanesAt } from '../shader.ts';
import type { Tensor } from '../tensor.ts';
import { describeExpression, evaluateQuad, type Formula } from './expression.ts';
import { type Reduction, sums } from './reduction.ts';

function perChannel({ shape }: Tensor): { outer: 1; rows: number; channels: number; lanes: Lanes } {
  const channels = shape.at(-1)!;
  return { outer: 1, rows: sizeOf(shape) / channels, channels, lanes: lanesAt('channel', channels) };
}

/**
 * The state is a count, a mean and the squared deviations from it: Welford's update within a thread, and Chan's between
 * threads. A sum of squares would cancel where the mean is far from zero. With `held`, x's quad is in a vec4f of that name.
 */
export function moments(
  { x, scale, mean, variance, gain }: Record<'x' | 'scale' | 'mean' | 'variance' | 'gain', Tensor>,
  epsilon: number,
  held?: string,
): Reduction {
  const { lanes, ...extent } = perChannel(x);
  return {
    label: `batch norm statistics ${formatShape(x.shape)}`,
    ...extent,
    initial: ['0', '0', '0'],
    take: (shader) => `let value = ${held ?? shader.loadQuad(x, `row * ${extent.channels} + channel`, lanes)};
      let deviation = value - s1;
      s0 = vec4f(s0.x + 1);
      s1 += deviation * (1 / s0.x);
      s2 += deviation * (value - s1);`,
    merge: `let share = o0.x / max(s0.x + o0.x, 1);
      let gap = o1 - s1;
      s2 += o2 + gap * gap * (s0.x * share);
      s1 += gap * share;
      s0 += o0;`,
    finish: (shader) => `let variance = s2 / ${extent.rows};
      let gain = ${shader.loadQuad(scale, 'channel', lanes)} / sqrt(variance + ${epsilon});
      ${shader.storeQuad(mean, 'channel', 's1', lanes)}
      ${shader.storeQuad(variance, 'channel', 'variance', lanes)}
      ${shader.storeQuad(gain, 'channel', 'gain', lanes)}`,
  };
}

/** `dy` is worked out on the way, and stored in `kept` if that is given. */
export function gradientSums(
  dy: Formula,
  tensors: Record<'x' | 'mean' | 'variance' | 'gain' | 'dscale' | 'dshift' | 'slope', Tensor>,
  kept: Tensor | undefined,
  epsilon: number,
): Reduction {
  const { x, mean, variance, gain, dscale, dshift, slope } = tensors;
  const { lanes, ...extent } = perChannel(x);
  return {
    label: `batch norm gradient of ${describeExpression(dy.expression)} ${formatShape(x.shape)}`,
    ...extent,
    ...sums(2),
    prepare: (shader) => `let mean = ${shader.loadQuad(mean, 'channel', lanes)};`,
    take(shader) {
      const { code, result } = evaluateQuad(shader, dy, x.shape, 'at', lanes);
      return `let at = row * ${extent.channels} + channel;
        ${code}
        ${kept ? shader.storeQuad(kept, 'at', result, lanes) : ''}
        s0 += ${result};
        s1 += ${result} * (${shader.loadQuad(x, 'at', lanes)} - mean);`;
    },
    finish: (shader) => `let spread = ${shader.loadQuad(variance, 'channel', lanes)} + ${epsilon};
      let slope = ${shader.loadQuad(gain, 'channel', lanes)} * s1 / (spread * ${extent.rows});
      ${shader.storeQuad(dshift, 'channel', 's0', lanes)}
      ${shader.storeQuad(dscale, 'channel', 's1 / sqrt(spread)', lanes)}
      ${shader.storeQuad(slope, 'channel', 'slope', lanes)}`,
  };
}

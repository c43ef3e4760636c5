// Limited-memory BFGS with a backtracking line search: Nocedal and Wright, "Numerical Optimization", algorithm 7.5.

import { addScaled, dot } from '../../util/vectors.ts';

export interface Slope {
  readonly value: number;
  readonly gradient: Float32Array;
}

interface Move {
  readonly step: Float32Array;
  /** Of the gradient. */
  readonly change: Float32Array;
  readonly curvature: number;
}

const MEMORY = 6;
const MOST_HALVINGS = 12;
/** Armijo's constant. */
const SUFFICIENT = 1e-4;

/** The gradient times an estimate of the inverse Hessian. */
function newtonStep(gradient: Float32Array, moves: readonly Move[]): Float32Array {
  const rest = gradient.slice();
  const parts = moves.toReversed().map(({ step, change, curvature }) => {
    const part = dot(step, rest) / curvature;
    addScaled(rest, -part, change);
    return part;
  });
  const last = moves.at(-1);
  const scale = last ? last.curvature / dot(last.change, last.change) : 1 / Math.sqrt(dot(gradient, gradient));
  const result = addScaled(new Float32Array(rest.length), scale, rest);
  for (const { step, change, curvature } of moves)
    addScaled(result, parts.pop()! - dot(change, result) / curvature, step);
  return result;
}

/** Of a smooth, convex and positive function. It ends when an iteration gains less than `tolerance` of the value. */
export async function minimise(
  slopeAt: (point: Float32Array) => Promise<Slope>,
  start: Float32Array,
  { iterations, tolerance }: { readonly iterations: number; readonly tolerance: number },
): Promise<Float32Array> {
  let [point, slope] = [start, await slopeAt(start)];
  let moves: Move[] = [];
  for (let iteration = 0; iteration < iterations; iteration++) {
    const direction = newtonStep(slope.gradient, moves);
    const promised = dot(direction, slope.gradient);
    let found: [Float32Array, Slope] | undefined;
    for (let length = 1; !found && promised > 0 && length > 2 ** -MOST_HALVINGS; length /= 2) {
      const next = addScaled(point.slice(), -length, direction);
      const there = await slopeAt(next);
      if (there.value <= slope.value - SUFFICIENT * length * promised) found = [next, there];
    }
    // Rounding hides whatever is left to gain.
    if (!found) break;
    const [step, change] = [
      addScaled(found[0].slice(), -1, point),
      addScaled(found[1].gradient.slice(), -1, slope.gradient),
    ];
    const [curvature, gain] = [dot(step, change), slope.value - found[1].value];
    if (curvature > 0) moves = [...moves, { step, change, curvature }].slice(-MEMORY);
    [point, slope] = found;
    if (iteration > 0 && gain < tolerance * slope.value) break;
  }
  return point;
}

// Kernels in which each element of the result is worked out on its own.

import { formatShape, sizeOf } from '../../../graph/shape.ts';
import { MIX } from '../../../util/random.ts';
import { type Dispatch, digitsOf, lanesAt, range, Shader, type Target, u32 } from '../shader.ts';
import { quadsIn, type Tensor } from '../tensor.ts';
import { describeExpression, evaluateQuad, type Formula } from './expression.ts';

/** `quad` gives statements, and the name of their result, for the quad from element `at`. */
function eachQuad(
  target: Target,
  what: string,
  y: Tensor,
  quad: (shader: Shader) => { code?: string; result: string },
): Dispatch {
  const shader = new Shader(target);
  const { code = '', result } = quad(shader);
  const body = `let at = 4 * item;\n${code}\n${shader.storeQuad(y, 'at', result)}`;
  return shader.launchEach(`${what} ${formatShape(y.shape)}`, quadsIn(sizeOf(y.shape)), body, {
    limit: shader.quadsOf(y),
  });
}

/** A vec4f of `element` at each of the quad's indices, the last of the tensor standing in for those past it. */
function gather(y: Tensor, element: (index: string) => string): { result: string } {
  return { result: `vec4f(${range(4).map((lane) => element(`min(at + ${lane}, ${sizeOf(y.shape) - 1})`))})` };
}

export function map(target: Target, formula: Formula, y: Tensor): Dispatch {
  const what = describeExpression(formula.expression);
  return eachQuad(target, what, y, (shader) => evaluateQuad(shader, { ...formula, isAnySize: true }, y.shape, 'at'));
}

export function clear(target: Target, y: Tensor): Dispatch {
  return eachQuad(target, 'clear', y, () => ({ result: 'vec4f()' }));
}

/** `uniformAt`, bit for bit. */
export function uniform(target: Target, keys: Tensor, salt: number, y: Tensor): Dispatch {
  const { shifts, multipliers } = MIX;
  const perSample = sizeOf(y.shape.slice(1));
  return eachQuad(target, 'uniform', y, (shader) => {
    shader.declare(`fn scramble(word: u32) -> u32 {
      let first = (word ^ (word >> ${shifts[0]})) * ${u32(multipliers[0])};
      let second = (first ^ (first >> ${shifts[1]})) * ${u32(multipliers[1])};
      return second ^ (second >> ${shifts[2]});
    }
    fn draw(index: u32) -> f32 {
      let key = ${shader.array(keys, 'u32')}[index / ${perSample}] ^ ${u32(salt)};
      return f32(scramble(key ^ scramble(index % ${perSample})) >> 8) * 0x1p-24f;
    }`);
    return gather(y, (index) => `draw(${index})`);
  });
}

export function transpose(target: Target, x: Tensor, order: readonly number[], y: Tensor): Dispatch {
  const sourceOf = (index: string): string =>
    order
      .map((axis, place) => {
        const digit = `${index} / ${sizeOf(y.shape.slice(place + 1))} % ${y.shape[place]}`;
        return `${digit} * ${sizeOf(x.shape.slice(axis + 1))}`;
      })
      .join(' + ');
  return eachQuad(target, 'transpose', y, (shader) => gather(y, (index) => shader.load(x, sourceOf(index))));
}

export function lookup(target: Target, table: Tensor, indices: Tensor, y: Tensor): Dispatch {
  const columns = table.shape[1]!;
  return eachQuad(target, 'lookup', y, (shader) =>
    gather(y, (index) => {
      const row = shader.load(indices, `${index} / ${columns}`);
      return shader.load(table, `u32(${row}) * ${columns} + ${index} % ${columns}`);
    }),
  );
}

/** Along the last axis, it copies `count` channels, from channel `from` of x to channel `to` of y. */
export function copyChannels(target: Target, x: Tensor, from: number, y: Tensor, to: number, count: number): Dispatch {
  const shader = new Shader(target);
  const [source, destination] = [x.shape.at(-1)!, y.shape.at(-1)!];
  const isAligned = [source, destination, from, to].every((length) => length % 4 === 0);
  const lanes = lanesAt('channel', count) ?? (isAligned ? null : '4u');
  const rows = sizeOf(x.shape) / source;
  const quad = shader.loadQuad(x, `row * ${source} + ${from} + channel`, lanes);
  const body = `${digitsOf('item', { row: rows, quad: quadsIn(count) })}
    let channel = 4 * quad;
    ${shader.storeQuad(y, `row * ${destination} + ${to} + channel`, quad, lanes)}`;
  return shader.launchEach(`copy channels ${formatShape([rows, count])}`, rows * quadsIn(count), body);
}

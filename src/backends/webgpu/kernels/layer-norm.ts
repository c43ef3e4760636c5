import { formatShape, sizeOf } from '../../../graph/shape.ts';
import { lanesAt, type Target, type Task } from '../shader.ts';
import { createTensor, type Tensor } from '../tensor.ts';
import { reductionTask, sums } from './reduction.ts';
import { type RowWriter, rowsTask } from './rows.ts';

function rowsOf({ shape }: Tensor): Record<'rows' | 'length' | 'stride', number> {
  return { rows: sizeOf(shape.slice(0, -1)), length: shape.at(-1)!, stride: shape.at(-1)! };
}

/** Declares `mean` and `inverse`, the deviation's. */
function statistics(writer: RowWriter, x: Tensor, epsilon: number): string {
  const value = writer.shader.loadQuad(x, 'at', writer.lanes);
  return `${writer.fold({ total: value })}
    let mean = total / ${x.shape.at(-1)};
    ${writer.fold({ squares: 'deviation * deviation' }, `let deviation = ${value} - mean;`)}
    let inverse = 1 / sqrt(squares / ${x.shape.at(-1)} + ${epsilon});`;
}

export function layerNorm(target: Target, inputs: readonly Tensor[], y: Tensor, epsilon: number): Task {
  const [x, scale, shift] = inputs as [Tensor, Tensor, Tensor];
  return rowsTask(target, { label: `layer norm ${formatShape(x.shape)}`, ...rowsOf(x) }, (writer) => {
    const { shader, lanes } = writer;
    const normalised = `(${shader.loadQuad(x, 'at', lanes)} - mean) * inverse`;
    const result = `${normalised} * ${shader.loadQuad(scale, 'channel', lanes)} + ${shader.loadQuad(shift, 'channel', lanes)}`;
    return `${statistics(writer, x, epsilon)}\n${writer.each(shader.storeQuad(y, 'at', result, lanes))}`;
  });
}

/** dx row by row, which leaves each row's statistics for the sums down the columns. */
export function layerNormGradient(
  target: Target,
  { dy, x, scale, dx, dscale, dshift }: Record<'dy' | 'x' | 'scale' | 'dx' | 'dscale' | 'dshift', Tensor>,
  epsilon: number,
): Task[] {
  const [extent, label] = [rowsOf(x), `layer norm gradient ${formatShape(x.shape)}`];
  const { rows, length } = extent;
  const kept = createTensor([rows, 4]);
  const ofInput = rowsTask(target, { label, ...extent }, (writer) => {
    const { shader, lanes } = writer;
    const loads = `let normalised = (${shader.loadQuad(x, 'at', lanes)} - mean) * inverse;
      let scaled = ${shader.loadQuad(dy, 'at', lanes)} * ${shader.loadQuad(scale, 'channel', lanes)};`;
    const result = `(scaled - (offset + normalised * slope) / ${length}) * inverse`;
    return `${statistics(writer, x, epsilon)}
      ${writer.fold({ offset: 'scaled', slope: 'scaled * normalised' }, loads)}
      ${writer.each(`${loads}\n${shader.storeQuad(dx, 'at', result, lanes)}`)}
      if (isRow && own == 0) { ${shader.storeQuad(kept, '4 * row', 'vec4f(mean, inverse, 0, 0)')} }`;
  });
  const lanes = lanesAt('channel', length);
  const ofParameters = reductionTask(target, {
    label: `${label}, scale and shift`,
    outer: 1,
    rows,
    channels: length,
    ...sums(2),
    take: (shader) => `let at = row * ${length} + channel;
      let ofRow = ${shader.loadQuad(kept, '4 * row')};
      let gradient = ${shader.loadQuad(dy, 'at', lanes)};
      s0 += gradient * (${shader.loadQuad(x, 'at', lanes)} - ofRow.x) * ofRow.y;
      s1 += gradient;`,
    finish: (shader) =>
      `${shader.storeQuad(dscale, 'channel', 's0', lanes)}\n${shader.storeQuad(dshift, 'channel', 's1', lanes)}`,
  });
  return [ofInput, ofParameters];
}

// A library's fused attention is used only once it has agreed with the expansion, on the device at hand.

import { ProgramBuilder } from '../graph/builder.ts';
import { multiply } from '../graph/expression.ts';
import { differentiate } from '../graph/gradients.ts';
import { type Precision, type Program, programSet, type Value } from '../graph/program.ts';
import { sizeOf } from '../graph/shape.ts';
import { Random } from '../util/random.ts';
import type { Backend, Tensors } from './backend.ts';

/** A ViT's tokens, which are an odd number and more than one tile. */
const [BATCH, TOKENS, HEADS, WIDTH] = [2, 197, 3, 64];
const CHANNELS = HEADS * WIDTH;
const SHAPES = { packed: [BATCH, 1, TOKENS, 3 * CHANNELS], upstream: [BATCH, 1, TOKENS, CHANNELS] };
/** bf16 rounds each of a few tensors by up to 0.4%. A wrong layout or scale is off by about the whole size. */
const TOLERANCE = 0.03;

function checkProgram(): Program {
  const builder = new ProgramBuilder();
  const packed = builder.input('packed', SHAPES.packed);
  // Mixed precision narrows only what follows a window, and no output.
  const narrowed = builder.pool('averagePool', packed, { kernel: [1, 1], stride: [1, 1], padding: [0, 0, 0, 0] });
  const y = builder.map(multiply(builder.composite({ name: 'attention', heads: HEADS }, [narrowed]), 2));
  const [gradient] = differentiate(builder, y, builder.input('upstream', SHAPES.upstream), [packed]);
  const part = (index: number): Value => builder.slice(gradient!, index * CHANNELS, CHANNELS);
  return builder.finish({
    result: y,
    "queries' gradient": part(0),
    "keys' gradient": part(1),
    "values' gradient": part(2),
  });
}

/** Throws if attention in mixed precision, or any of its gradients, is not what fp32 gives. */
export async function checkAttention({ compile }: Pick<Backend, 'compile'>): Promise<void> {
  const random = new Random(0);
  const inputs = {
    packed: random.normals(sizeOf(SHAPES.packed), 1),
    upstream: random.normals(sizeOf(SHAPES.upstream), 1),
  };
  const runIn = async (precision: Precision): Promise<Tensors> => {
    const compiled = await compile(programSet({ check: checkProgram() }, precision));
    return compiled.run('check', inputs).finally(() => compiled.dispose());
  };
  const actual = await runIn('mixed');
  for (const [name, expected] of Object.entries(await runIn('fp32'))) {
    const squares = (term: (value: number, index: number) => number): number =>
      expected.reduce((sum, value, index) => sum + term(value, index) ** 2, 0);
    const error = Math.sqrt(squares((value, index) => value - actual[name]![index]!) / squares((value) => value));
    if (!(error <= TOLERANCE)) throw new Error(`its ${name} is off by ${Math.round(100 * error)}%`);
  }
}

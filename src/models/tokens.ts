// A transformer's layers. Tokens are a map's places, or a list of them: [count, channels].

import { add } from '../graph/expression.ts';
import { type Pair, ShapeError, sizeOf } from '../graph/shape.ts';
import type { HeadOptions } from './heads.ts';
import { channelsOf, defineLayer, type Layer, type TensorSpec } from './layer.ts';
import { conv, linear } from './layers.ts';
import { tracePositions } from './positions.ts';

export class PatchError extends ShapeError {
  constructor(
    readonly patch: number,
    readonly sides: Pair,
  ) {
    super(`its ${patch}×${patch} patches do not fill ${sides.join('×')}`);
  }
}

/** A map with a place for each patch. */
export function patches(x: Layer, name: string, patch: number, channels: number): Layer {
  const sides: Pair = [x.shape[0]!, x.shape[1]!];
  if (sides.some((side) => side % patch > 0)) throw new PatchError(patch, sides);
  return conv(x, name, { channels, kernel: patch, stride: patch, padding: 0, bias: true });
}

interface Embedding {
  readonly name: string;
  readonly prefix: string;
  /** Learned tokens that go before the map's places, by tensor. With these, the result is a list. */
  readonly leading?: Readonly<Record<string, number>>;
  /** Whether those have positions too. */
  readonly placesLeading?: boolean;
}

/** timm's deviations for the first values. */
const FIRST = { positions: 0.02, tokens: 1e-6 };

/** Adds a learned embedding, `pos_embed`, to each place of a map. */
export function withPositions(map: Layer, embedding: Embedding, { grids }: Pick<HeadOptions, 'grids'>): Layer {
  const { name, prefix, placesLeading } = embedding;
  const [height, width, channels] = map.shape as [number, number, number];
  const grid = grids?.get(`${prefix}pos_embed`) ?? [height, width];
  const leading = Object.entries(embedding.leading ?? {}).filter(([, count]) => count > 0);
  const placed = placesLeading ? leading.reduce((sum, [, count]) => sum + count, 0) : 0;
  const table = (rows: number, initial: number): TensorSpec => ({
    role: 'embedding',
    shape: [1, rows, channels],
    initial,
  });
  return defineLayer<string>({
    name,
    prefix,
    kind: 'position embedding',
    inputs: [map],
    tensors: {
      ...Object.fromEntries(leading.map(([key, count]) => [key, table(count, FIRST.tokens)])),
      pos_embed: { ...table(placed + sizeOf(grid), FIRST.positions), grid },
    },
    forward({ builder, inputs: [input], tensors }) {
      const batch = input.shape[0]!;
      const positions = tracePositions(builder, tensors.pos_embed!, grid, [height, width]);
      if (!embedding.leading) return builder.map(add(input, builder.reshape(positions, map.shape)));
      const places = builder.reshape(input, [batch, height * width, channels]);
      const learned = leading.map(([key, count]) =>
        builder.map(builder.reshape(tensors[key]!, [count, channels]), [batch, count, channels]),
      );
      if (placed > 0) return builder.map(add(builder.concat([...learned, places], 1), positions));
      return builder.concat([...learned, builder.map(add(places, positions))], 1);
    },
  });
}

/** Self-attention among all tokens, up to its last linear layer. The heads must divide the channels. */
export function attend(x: Layer, name: string, heads: number, { bias = true } = {}): Layer {
  return defineLayer({
    name,
    kind: `attention, ${heads} heads`,
    inputs: [linear(x, `${name}.qkv`, 3 * channelsOf(x), { bias })],
    flops: (4 * sizeOf(x.shape) ** 2) / channelsOf(x),
    forward: ({ builder, inputs }) => builder.composite({ name: 'attention', heads }, inputs),
  });
}

/** From `start` up to `end`, of a list. */
export function someTokens(x: Layer, start: number, end = x.shape[0]!): Layer {
  if (end - start === x.shape[0]) return x;
  return defineLayer({
    kind: end - start === 1 ? `token ${start}` : `tokens ${start} to ${end - 1}`,
    inputs: [x],
    forward: ({ builder, inputs }) => builder.slice(inputs[0], start, end - start, 1),
  });
}

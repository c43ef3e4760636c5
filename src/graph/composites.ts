// Composite operations, each with its one expansion into simple ones. The gradient is the expansion's, too.

import type { ProgramBuilder } from './builder.ts';
import { add, detach, divide, exp, multiply, power, subtract } from './expression.ts';
import type { Value } from './program.ts';
import { type Shape, sizeOf } from './shape.ts';

/** Each comment gives inputs → output. */
export type Composite =
  /** x → its softmax along the last axis */
  | { readonly name: 'softmax' }
  /** x, scale, shift → x normalised along the last axis, with the biased variance */
  | { readonly name: 'layerNorm'; readonly epsilon: number }
  /**
   * [batch, ...places, 3 × channels] → [batch, ...places, channels]: scaled dot-product attention among each sample's
   * places. The last axis holds the queries, then the keys, then the values, each head after head.
   */
  | { readonly name: 'attention'; readonly heads: number };

export interface AttentionAxes {
  readonly batch: number;
  readonly tokens: number;
  readonly heads: number;
  /** Of one head. */
  readonly width: number;
}

export function attentionAxes(packed: Shape, heads: number): AttentionAxes {
  return { batch: packed[0]!, tokens: sizeOf(packed.slice(1, -1)), heads, width: packed.at(-1)! / 3 / heads };
}

export function compositeShape({ name }: Composite, [x]: readonly Value[]): Shape {
  return name === 'attention' ? x!.shape.with(-1, x!.shape.at(-1)! / 3) : x!.shape;
}

/** It may hold other composites. */
export function writeExpansion(builder: ProgramBuilder, composite: Composite, inputs: readonly Value[]): Value {
  const [x, scale, shift] = inputs as [Value, Value, Value];
  const last = [x.shape.length - 1];
  switch (composite.name) {
    case 'softmax': {
      const powers = builder.map(exp(subtract(x, detach(builder.reduce('max', x, last)))));
      return builder.map(divide(powers, builder.reduce('sum', powers, last)));
    }
    case 'layerNorm': {
      const mean = (y: Value): Value => builder.map(divide(builder.reduce('sum', y, last), x.shape.at(-1)!));
      const centred = builder.map(subtract(x, mean(x)));
      const inverse = builder.map(power(add(mean(builder.map(multiply(centred, centred))), composite.epsilon), -0.5));
      return builder.map(add(multiply(multiply(centred, inverse), scale), shift));
    }
    case 'attention': {
      const { batch, tokens, heads, width } = attentionAxes(x.shape, composite.heads);
      const [queries, keys, values] = [0, 1, 2].map((part) => {
        const channels = builder.slice(x, part * heads * width, heads * width);
        return builder.transpose(builder.reshape(channels, [batch, tokens, heads, width]), [0, 2, 1, 3]);
      }) as [Value, Value, Value];
      const scores = builder.matmul(builder.map(multiply(queries, width ** -0.5)), keys, false, true);
      const mixed = builder.matmul(builder.composite({ name: 'softmax' }, [scores]), values);
      return builder.reshape(builder.transpose(mixed, [0, 2, 1, 3]), compositeShape(composite, inputs));
    }
  }
}

// How arrays reach the devices.

import type { Value } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import { attribute, CPU, type GraphWriter } from './graph-def.ts';

export type Fed = Omit<Value, 'id'>;

interface Feed {
  /** The array is cut into as many equal parts as there are of these. */
  readonly placeholders: readonly string[];
  /** What each placeholder was fed, with its type and shape, still on the host. */
  readonly received: readonly string[];
  /** One for each replica. */
  readonly tensors: readonly string[];
}

function wordsIn({ type, shape }: Fed): number {
  return type === 'uint8' ? Math.ceil(sizeOf(shape) / 4) : sizeOf(shape);
}

/**
 * Everything is fed as flat int32 words and reinterpreted on the CPU: the binding would send any other type to the
 * GPU and fetch it back before the run.
 */
export function receive(
  graph: GraphWriter,
  type: Fed['type'],
  words: number,
  waits: readonly string[] = [],
): { placeholder: string; tensor: string } {
  const declared = { dtype: attribute.type('int32'), shape: attribute.shape([words]) };
  const placeholder = graph.node('Placeholder', [], declared, CPU);
  const types = { T: attribute.type('int32'), type: attribute.type(type) };
  return { placeholder, tensor: graph.node('Bitcast', [placeholder, ...waits], types, CPU) };
}

/** Drops the bytes that filled the last word. */
export function shaped(graph: GraphWriter, received: string, value: Fed, device: string): string {
  const T = attribute.type(value.type);
  const integers = (values: Shape): string => graph.constant('int32', values, [values.length], device);
  const reshape = (x: string, to: Shape): string => graph.node('Reshape', [x, integers(to)], { T }, device);
  const count = sizeOf(value.shape);
  if (value.type !== 'uint8' || count % 4 === 0) return reshape(received, value.shape);
  // A GPU has no plain slice of bytes.
  const inputs = [reshape(received, [4 * wordsIn(value)]), integers([0]), integers([count]), integers([1])];
  return reshape(graph.node('StridedSlice', inputs, { T, Index: attribute.type('int32') }, device), value.shape);
}

/** Gives each replica its own part of an array or, unless `isDivided`, the whole. With `isCopiedOn`, its reader copies it. */
export function feed(graphs: readonly GraphWriter[], value: Fed, { isDivided = false, isCopiedOn = false } = {}): Feed {
  const parts = (isDivided ? graphs : graphs.slice(0, 1)).map((graph) => {
    const { placeholder, tensor } = receive(graph, value.type, wordsIn(value));
    return { placeholder, tensor: shaped(graph, tensor, value, CPU) };
  });
  return {
    placeholders: parts.map(({ placeholder }) => placeholder),
    received: parts.map(({ tensor }) => tensor),
    tensors: graphs.map((graph, replica) => {
      const { tensor } = parts[isDivided ? replica : 0]!;
      // A fed tensor may be the caller's own memory, which must not become a variable's. The cast copies other types.
      return value.type === 'float32' && !isCopiedOn ? graph.float('DeepCopy', [tensor]) : tensor;
    }),
  };
}

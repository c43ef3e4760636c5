// cuDNN's fused attention, which never stores the scores. No pattern of operations leads XLA to it, so it is called by
// name, from a piece of StableHLO.

import { type AttentionAxes, attentionAxes } from '../../graph/composites.ts';
import { nodesOfKind, type Precision, type Program } from '../../graph/program.ts';
import type { Shape } from '../../graph/shape.ts';
import { attribute, type GraphWriter, type HalfType } from './graph-def.ts';
import { Storage } from './storage.ts';

/** cuDNN's limits on Ampere, the first card that has both it and bf16. */
const WIDTH = { unit: 8, most: 128 };
/** Of XlaCallModule's calling convention. */
const MODULE_VERSION = 9;

/** Whether the program has attention, and cuDNN a kernel for each. */
export function suitsFusedAttention(program: Program, precision: Precision, half: HalfType): boolean {
  const all = nodesOfKind(program, 'composite').flatMap(({ composite, inputs: [x], outputs: [y] }) =>
    composite.name === 'attention' ? [{ y: y!, ...attentionAxes(x!.shape, composite.heads) }] : [],
  );
  if (all.length === 0) return false;
  const storage = new Storage(program, precision, half);
  return all.every(
    ({ y, tokens, width }) =>
      storage.typeOf(y) === 'bfloat16' && tokens > 1 && width % WIDTH.unit === 0 && width <= WIDTH.most,
  );
}

/** A tensor of the call: one with a vector for each head of each token, or each softmax's logarithmic sum. */
type Kind = 'heads' | 'sums';

/** The contracted axis and the batch's axes of the scores, and of a tensor whose heads lie within its tokens. */
function product(left: number, right: number, isOfScores: boolean): object {
  return {
    lhs_contracting_dimensions: [left],
    rhs_contracting_dimensions: [right],
    lhs_batch_dimensions: isOfScores ? [0, 1] : [0, 2],
    rhs_batch_dimensions: [0, 2],
  };
}

const DIRECTIONS = {
  forward: {
    target: '__cudnn$fmhaSoftmax',
    takes: ['heads', 'heads', 'heads'],
    gives: ['heads', 'sums'],
    products: { bmm1_dot_dimension_numbers: product(3, 3, false), bmm2_dot_dimension_numbers: product(3, 1, true) },
  },
  backward: {
    target: '__cudnn$fmhaSoftmaxBackward',
    takes: ['heads', 'heads', 'heads', 'sums', 'heads', 'heads'],
    gives: ['heads', 'heads', 'heads'],
    products: {
      bmm1_grad_gemm1_dot_dimension_numbers: product(2, 1, true),
      bmm1_grad_gemm2_dot_dimension_numbers: product(3, 1, true),
      bmm2_grad_gemm1_dot_dimension_numbers: product(2, 1, true),
      bmm2_grad_gemm2_dot_dimension_numbers: product(3, 3, false),
    },
  },
} satisfies Record<string, { target: string; takes: Kind[]; gives: Kind[]; products: object }>;

type Direction = (typeof DIRECTIONS)[keyof typeof DIRECTIONS];

/** XLA's CudnnfMHABackendConfig. */
function configOf({ batch, tokens, heads, width }: AttentionAxes, { products }: Direction): object {
  const scores = {
    element_type: 'BF16',
    dimensions: [batch, heads, tokens, tokens],
    layout: { minor_to_major: [3, 2, 1, 0] },
  };
  const terms = { fmha_scale: width ** -0.5, is_flash_attention: true, mask_type: 'NO_MASK', max_seg_per_batch: 1 };
  return { cudnn_fmha_backend_config: { ...terms, intermediate_tensor_shape: scores, ...products } };
}

function shapeOf({ batch, tokens, heads, width }: AttentionAxes, kind: Kind): Shape {
  return kind === 'heads' ? [batch, tokens, heads, width] : [batch, heads, tokens];
}

/** The call's results have heads before tokens. Their layout makes the transpose that undoes that free. */
function moduleOf(axes: AttentionAxes, direction: Direction): string {
  const { target, takes, gives } = direction;
  const typeOf = (kind: Kind): string =>
    `tensor<${shapeOf(axes, kind).join('x')}x${kind === 'heads' ? 'bf16' : 'f32'}>`;
  const swapped = `tensor<${[axes.batch, axes.heads, axes.tokens, axes.width].join('x')}xbf16>`;
  const layout = (...order: number[]): string => `dense<[${order}]> : tensor<${order.length}xindex>`;
  const layouts = (kinds: Kind[], ofHeads: string): string[] =>
    kinds.map((kind) => (kind === 'heads' ? ofHeads : layout(2, 1, 0)));
  const isHeads = (index: number): boolean => gives[index] === 'heads';
  const transposes = gives.map((_, index) =>
    isHeads(index)
      ? `%y${index} = stablehlo.transpose %r#${index}, dims = [0, 2, 1, 3] : (${swapped}) -> ${typeOf('heads')}`
      : '',
  );
  return `func.func @main(${takes.map((kind, index) => `%x${index}: ${typeOf(kind)}`)}) -> (${gives.map(typeOf)}) {
    %r:${gives.length + 1} = stablehlo.custom_call @"${target}"(${takes.map((_, index) => `%x${index}`)}) {
      api_version = 2 : i32,
      backend_config = ${JSON.stringify(JSON.stringify(configOf(axes, direction)))},
      operand_layouts = [${layouts(takes, layout(3, 2, 1, 0))}],
      result_layouts = [${layouts(gives, layout(3, 1, 2, 0))}, ${layout(0)}]
    } : (${takes.map(typeOf)}) -> (${gives.map((kind, index) => (isHeads(index) ? swapped : typeOf(kind)))}, tensor<0xui8>)
    ${transposes.join('\n')}
    return ${gives.map((_, index) => (isHeads(index) ? `%y${index}` : `%r#${index}`))} : ${gives.map(typeOf)}
  }`;
}

interface AttentionLowering {
  forward(packed: string): string;
  gradient(dy: string, y: string, packed: string): string;
}

export function lowerAttention(graph: GraphWriter, shape: Shape, heads: number): AttentionLowering {
  const axes = attentionAxes(shape, heads);
  const byHead = (x: string): string => graph.reshape(x, shapeOf(axes, 'heads'));
  const joined = (x: string): string => graph.reshape(x, shape.with(-1, heads * axes.width));
  const call = (direction: Direction, inputs: readonly string[]): string => {
    const types = (kinds: Kind[]): ('bfloat16' | 'float32')[] =>
      kinds.map((kind) => (kind === 'heads' ? 'bfloat16' : 'float32'));
    return graph.node('XlaCallModule', inputs, {
      version: attribute.integer(MODULE_VERSION),
      module: attribute.text(moduleOf(axes, direction)),
      Tin: attribute.types(types(direction.takes)),
      Tout: attribute.types(types(direction.gives)),
      Sout: attribute.shapes(direction.gives.map((kind) => shapeOf(axes, kind))),
      // The benchmark has the CPU write a card's HLO.
      platforms: attribute.texts(['CUDA']),
      disabled_checks: attribute.texts(['platform']),
    });
  };
  const parts = (packed: string): string[] => graph.split(packed, 3).map(byHead);
  return {
    forward: (packed) => joined(call(DIRECTIONS.forward, parts(packed))),
    gradient(dy, y, packed) {
      const [forward] = graph.sourceOf(y)!.input;
      const backward = call(DIRECTIONS.backward, [...parts(packed), `${forward}:1`, byHead(dy), byHead(y)]);
      return graph.concat([0, 1, 2].map((part) => joined(`${backward}:${part}`)));
    },
  };
}

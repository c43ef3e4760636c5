// Collects ONNX's nodes and constants. A tensor is its name.

import { narrowed, type WeightType } from '../checkpoint/narrow.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import type { Shape } from '../graph/shape.ts';
import { bytesOf } from './bytes.ts';
import { filled } from './constants.ts';
import { ONNX_TYPES, type OnnxAttributes, type OnnxNode, type OnnxTensor } from './onnx-protobuf.ts';
import { type Arithmetic, type Operations, PIXELS } from './pixels.ts';

export class OnnxWriter {
  readonly nodes: OnnxNode[] = [];
  readonly initializer: OnnxTensor[] = [];
  /** Begins the names that follow. */
  scope = '';
  private readonly transposes = new Map<string, string>();

  constructor(private readonly weightType: WeightType) {}

  node(opType: string, input: readonly string[], attributes: OnnxAttributes = {}): string {
    const name = `${this.scope}/${opType}_${this.nodes.length}`;
    this.nodes.push({ name, opType, input, attributes });
    return name;
  }

  /** Once for all its readers. */
  transposed(x: string, perm: readonly number[]): string {
    const key = `${x} ${perm}`;
    if (!this.transposes.has(key)) this.transposes.set(key, this.node('Transpose', [x], { perm }));
    return this.transposes.get(key)!;
  }

  floats({ shape, values }: StoredTensor, role = 'constant'): string {
    return this.tensor(role, shape, ONNX_TYPES.float32, values);
  }

  /** A runtime widens a narrow one as it loads the graph, which it would not do for `DequantizeLinear`. */
  weight(tensor: StoredTensor, axis: 0 | -1): string {
    const { values, scales } = narrowed(tensor, this.weightType, axis) ?? {};
    if (!values) return this.floats(tensor, 'weight');
    const stored = this.tensor('weight', tensor.shape, scales ? ONNX_TYPES.int8 : ONNX_TYPES.float16, values);
    const wide = this.node('Cast', [stored], { to: ONNX_TYPES.float32 });
    if (!scales) return wide;
    return this.node('Mul', [
      wide,
      this.floats({ shape: tensor.shape.map(() => 1).with(axis, scales.length), values: scales }, 'scales'),
    ]);
  }

  integers(values: readonly number[]): string {
    return this.tensor('constant', [values.length], ONNX_TYPES.int64, BigInt64Array.from(values, BigInt));
  }

  private tensor(role: string, dims: Shape, dataType: number, values: ArrayBufferView): string {
    const name = `${this.scope}/${role}_${this.initializer.length}`;
    this.initializer.push({ name, dims, dataType, rawData: bytesOf(values) });
    return name;
  }
}

const ARITHMETIC: Record<Arithmetic, string> = {
  ...{ add: 'Add', subtract: 'Sub', multiply: 'Mul', divide: 'Div', max: 'Max', min: 'Min', floor: 'Floor' },
  ...{ matmul: 'MatMul', sigmoid: 'Sigmoid', softmax: 'Softmax' },
};

export function onnxOperations(graph: OnnxWriter): Operations {
  const float = (x: string): string => graph.node('Cast', [x], { to: ONNX_TYPES.float32 });
  const reshape: Operations['reshape'] = (x, shape) => graph.node('Reshape', [x, graph.integers(shape)]);
  return {
    pixels: () => float(PIXELS),
    side: (axis) => reshape(graph.node('Gather', [float(graph.node('Shape', [PIXELS])), graph.integers([axis])]), []),
    constant: (tensor) => graph.floats(tensor),
    apply: (operator, operands) => graph.node(ARITHMETIC[operator], operands),
    range: (end) => graph.node('Range', [graph.floats(filled([], 0)), end, graph.floats(filled([], 1))]),
    lookup: (table, places) => graph.node('Gather', [table, graph.node('Cast', [places], { to: ONNX_TYPES.int64 })]),
    sum: (x) => graph.node('ReduceSum', [x, graph.integers([0])], { keepdims: 0 }),
    reshape,
    transpose: (x, order) => graph.transposed(x, order),
    concat: (parts) => graph.node('Concat', parts, { axis: 0 }),
  };
}

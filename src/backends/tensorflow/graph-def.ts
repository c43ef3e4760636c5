import type { Shape } from '../../graph/shape.ts';

/** TensorFlow's `DataType`. */
const TYPES = { float32: 1, int32: 3, uint8: 4, int64: 9, bool: 10, bfloat16: 14, float16: 19, uint32: 22 } as const;
type TypeName = keyof typeof TYPES;
export type HalfType = 'bfloat16' | 'float16';
export type FloatType = 'float32' | HalfType;

/** How a graph computes. */
export interface GraphOptions {
  /** Whether XLA compiles the programs' operations, in place of TensorFlow's own kernels. */
  readonly xla: boolean;
  /** What mixed precision stores activations in. */
  readonly half: HalfType;
  /** Whether XLA is to call cuDNN's attention, which only a card has. */
  readonly fusesAttention?: boolean;
  /** Tandem's own CPU kernels, if they are to do the work. Their 16-bit type is bfloat16. */
  readonly native?: NativeOperation;
}

export interface NativeOperation {
  /** The TensorFlow operation that runs the kernels. */
  readonly operation: string;
  /** Whether mixed precision multiplies in bfloat16 too. Without an instruction for that, it only stores in it. */
  readonly pairsFactors: boolean;
}

export const PLAIN_GRAPH: GraphOptions = { xla: false, half: 'bfloat16' };

export const CPU = '/device:CPU:0';

export type Attribute = Readonly<Record<string, unknown>>;
export type Attributes = Readonly<Record<string, Attribute>>;

export interface NodeDef {
  readonly name: string;
  readonly op: string;
  readonly input: readonly string[];
  readonly device: string;
  readonly attr: Attributes;
}

interface ShapeProto {
  readonly dim: readonly { readonly size: number }[];
}

/** The `value` of a `Const`. */
export interface ConstantTensor {
  readonly dtype: number;
  readonly tensorShape: ShapeProto;
  readonly tensorContent: Uint8Array;
}

function shapeProto(shape: Shape): ShapeProto {
  return { dim: shape.map((size) => ({ size })) };
}

export function tensorType(type: TypeName, shape: Shape): Omit<ConstantTensor, 'tensorContent'> {
  return { dtype: TYPES[type], tensorShape: shapeProto(shape) };
}

export const attribute = {
  type: (name: TypeName): Attribute => ({ type: TYPES[name] }),
  types: (names: readonly TypeName[]): Attribute => ({ list: { type: names.map((name) => TYPES[name]) } }),
  integer: (i: number): Attribute => ({ i }),
  integers: (i: readonly number[]): Attribute => ({ list: { i } }),
  float: (f: number): Attribute => ({ f }),
  floats: (f: readonly number[]): Attribute => ({ list: { f } }),
  flag: (b: boolean): Attribute => ({ b }),
  text: (s: string): Attribute => ({ s }),
  texts: (s: readonly string[]): Attribute => ({ list: { s } }),
  shape: (shape: Shape): Attribute => ({ shape: shapeProto(shape) }),
  shapes: (shapes: readonly Shape[]): Attribute => ({ list: { shape: shapes.map(shapeProto) } }),
};

const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array, uint32: Uint32Array };

/** Collects TensorFlow nodes. A tensor is its name: a node's for its first output, `node:1` for the next. */
export class GraphWriter {
  readonly nodes: NodeDef[] = [];
  /** Begins the names of the nodes that follow, so that TensorFlow's errors and profiles name the layer. */
  scope = 'shared';
  private readonly byName = new Map<string, NodeDef>();
  private readonly constants = new Map<string, string>();
  /** Within `inOrder`, what the next node must wait for. */
  private previous: readonly string[] | undefined;
  /** Within `operation`, what it was given. */
  private current: { readonly type: FloatType; readonly cluster: number } | undefined;

  constructor(
    readonly device: string,
    readonly options: GraphOptions = PLAIN_GRAPH,
  ) {}

  get isCpu(): boolean {
    return this.device === CPU;
  }

  /** Whether CPU kernels, TensorFlow's or Tandem's, do the work. With XLA, the CPU gets the very operations that a GPU does. */
  get usesCpuKernels(): boolean {
    return this.isCpu && !this.options.xla;
  }

  get floatType(): FloatType {
    return this.current?.type ?? 'float32';
  }

  node(op: string, input: readonly string[], attr: Attributes = {}, device = this.device): string {
    const name = `${this.scope.replace(/[^\w./]/g, '_')}/${op}_${this.nodes.length}`;
    const waits = input.length > 0 ? this.previous : undefined;
    this.nodes.push({ name, op, input: [...input, ...(waits ?? [])], attr: { ...attr, ...this.xlaMarks() }, device });
    this.byName.set(name, this.nodes.at(-1)!);
    if (waits) this.previous = [after(name)];
    return name;
  }

  /** The node that makes a tensor, if it is one of these. */
  sourceOf(tensor: string): NodeDef | undefined {
    return this.byName.get(tensor);
  }

  /**
   * With the CPU's kernels, the nodes that `write` adds run in that order. Left to itself, TensorFlow starts whatever is ready,
   * and so holds the optimizer's temporaries through the whole step.
   */
  inOrder<Result>(write: () => Result): Result {
    this.previous = this.usesCpuKernels ? [] : undefined;
    const result = write();
    this.previous = undefined;
    return result;
  }

  /** The nodes that `write` adds are arithmetic in `type`. They alone are for XLA: feeds and handles stay outside. */
  operation<Result>(type: FloatType, cluster: number, write: () => Result): Result {
    this.current = { type, cluster };
    const result = write();
    this.current = undefined;
    return result;
  }

  /** Marked nodes are compiled on any device, with no setting for the whole process. Scopes are never merged. */
  private xlaMarks(): Attributes {
    if (!this.options.xla) return {};
    if (!this.current) return { _XlaCompile: attribute.flag(false) };
    return { _XlaCompile: attribute.flag(true), _XlaScope: attribute.text(String(this.current.cluster)) };
  }

  /** A node whose type attribute `T` is the operation's, or else float32. */
  float(op: string, input: readonly string[], attr: Attributes = {}): string {
    return this.node(op, input, { T: attribute.type(this.floatType), ...attr });
  }

  constant(
    type: keyof typeof ARRAYS,
    values: readonly number[],
    shape: Shape = [values.length],
    device = this.device,
  ): string {
    // A constant that two of XLA's clusters shared would make one wait for the other.
    const key = [type, shape, values, device, this.options.xla && this.current?.cluster].join(' ');
    const known = this.constants.get(key);
    if (known) return known;
    const tensorContent = new Uint8Array(ARRAYS[type].from(values).buffer);
    const tensor = { ...tensorType(type, shape), tensorContent };
    const name = this.node('Const', [], { dtype: attribute.type(type), value: { tensor } }, device);
    this.constants.set(key, name);
    return name;
  }

  /** A constant that may be large: it is neither copied nor shared. */
  weights(shape: Shape, { buffer, byteOffset, byteLength }: Float32Array): string {
    const tensor = { ...tensorType('float32', shape), tensorContent: new Uint8Array(buffer, byteOffset, byteLength) };
    return this.node('Const', [], { dtype: attribute.type('float32'), value: { tensor } });
  }

  integers(values: readonly number[]): string {
    return this.constant('int32', values);
  }

  scalar(value: number, type: keyof typeof ARRAYS = 'float32'): string {
    return this.constant(type, [value], []);
  }

  cast(x: string, from: TypeName, to: TypeName): string {
    return from === to ? x : this.node('Cast', [x], { SrcT: attribute.type(from), DstT: attribute.type(to) });
  }

  /** The same values. XLA stores them, and rewrites nothing that reads them in terms of what made them. */
  barrier(x: string): string {
    return this.node('XlaOptimizationBarrier', [x], { T: attribute.types([this.floatType]) });
  }

  /** A number of the operation's type. */
  number(value: number): string {
    return this.cast(this.scalar(value), 'float32', this.floatType);
  }

  reshape(x: string, shape: Shape, type: TypeName = this.floatType): string {
    return this.node('Reshape', [x, this.integers(shape)], { T: attribute.type(type) });
  }

  slice(x: string, begin: Shape, shape: Shape): string {
    return this.float('Slice', [x, this.integers(begin), this.integers(shape)], { Index: attribute.type('int32') });
  }

  concat(parts: readonly string[], axis = -1): string {
    if (parts.length === 1) return parts[0]!;
    return this.float('ConcatV2', [...parts, this.scalar(axis, 'int32')], { N: attribute.integer(parts.length) });
  }

  /** Along the last axis, into equal parts. */
  split(x: string, count: number): string[] {
    if (count === 1) return [x];
    const node = this.float('Split', [this.scalar(-1, 'int32'), x], { num_split: attribute.integer(count) });
    return Array.from({ length: count }, (_, index) => `${node}:${index}`);
  }
}

/** An input that only orders a node after the one that makes `tensor`. */
export function after(tensor: string): string {
  return `^${tensor.split(':')[0]}`;
}

/** Only a tensor can be fetched, so a scalar stands for "these have run". */
export function completion(graph: GraphWriter, nodes: readonly string[]): string {
  const inputs = [graph.constant('float32', [0], [], CPU), ...nodes.map(after)];
  return graph.node('Identity', inputs, { T: attribute.type('float32') }, CPU);
}

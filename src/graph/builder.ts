import { type Composite, compositeShape } from './composites.ts';
import { type Expression, isCall, valuesIn } from './expression.ts';
import { removeUnused } from './passes.ts';
import type { Convolution, DataType, Node, Operation, Program, Value } from './program.ts';
import {
  broadcast,
  formatShape,
  mapAxes,
  type Shape,
  ShapeError,
  sameShape,
  sizeOf,
  slide,
  type Window,
} from './shape.ts';

function expectShapes(fit: boolean, operation: string, ...shapes: Shape[]): void {
  if (!fit) throw new ShapeError(`${operation} cannot take ${shapes.map(formatShape).join(' and ')}`);
}

/** Writes one program, working out each shape as it goes. */
export class ProgramBuilder {
  readonly nodes: Node[] = [];
  /** Recorded on the nodes that follow. */
  origin = '';
  private valueCount = 0;
  private readonly sources = new Map<string, Value>();
  private readonly writes: Record<string, Value> = {};

  /** Adds a node whose output shapes the caller knows. */
  emit(operation: Operation, inputs: readonly Value[], shapes: readonly Shape[], type: DataType = 'float32'): Value[] {
    const outputs = shapes.map((shape) => ({ id: this.valueCount++, shape, type }));
    this.nodes.push({ ...operation, inputs, outputs, origin: this.origin });
    return outputs;
  }

  emitOne(operation: Operation, inputs: readonly Value[], shape: Shape): Value {
    return this.emit(operation, inputs, [shape])[0]!;
  }

  input(name: string, shape: Shape, type: DataType = 'float32'): Value {
    return this.source('input', name, shape, type);
  }

  state(name: string, shape: Shape): Value {
    return this.source('state', name, shape, 'float32');
  }

  /** Gives a state tensor, as `state` returned it, a new value. */
  write(name: string, expression: Expression): void {
    const before = this.sources.get(`state ${name}`);
    if (!before) throw new Error(`${name} is written without being declared`);
    this.writes[name] = this.map(expression, before.shape);
  }

  /** What `write` has given a state tensor so far. */
  written(name: string): Value | undefined {
    return this.writes[name];
  }

  constant(values: readonly number[]): Value {
    return this.emitOne({ kind: 'constant', values }, [], [values.length]);
  }

  uniform(keys: Value, salt: number, shape: Shape): Value {
    expectShapes(sameShape(keys.shape, shape.slice(0, 1)), 'uniform', keys.shape, shape);
    return this.emitOne({ kind: 'uniform', salt }, [keys], shape);
  }

  /** Evaluates an expression, stretched to `shape` if one is given. */
  map(expression: Expression, shape?: Shape): Value {
    const inputs = valuesIn(expression);
    const natural = broadcast(inputs.map((input) => input.shape));
    const result = shape ?? natural;
    expectShapes(sameShape(broadcast([natural, result]), result), 'map', natural, result);
    const isValue = typeof expression !== 'number' && !isCall(expression);
    if (isValue && expression.type === 'float32' && sameShape(natural, result)) return expression;
    return this.emitOne({ kind: 'map', expression }, inputs, result);
  }

  reduce(reduction: 'sum' | 'max', expression: Expression, axes: readonly number[]): Value {
    const x = this.map(expression);
    const shape = x.shape.map((length, axis) => (axes.includes(axis) ? 1 : length));
    // Even a sum of one element is a node: mixed precision goes by that.
    return axes.length === 0 ? x : this.emitOne({ kind: 'reduce', reduction, axes }, [x], shape);
  }

  /** The sum of every element, as a scalar. */
  total(expression: Expression): Value {
    const x = this.map(expression);
    return this.reshape(this.reduce('sum', x, [...x.shape.keys()]), []);
  }

  anyNonFinite(values: readonly Value[]): Value {
    return this.emitOne({ kind: 'anyNonFinite' }, values, []);
  }

  sumReplicas(values: readonly Value[], mayRound = false): Value[] {
    const shapes = values.map(({ shape }) => shape);
    return this.emit({ kind: 'sumReplicas', mayRound }, values, shapes);
  }

  reshape(x: Value, shape: Shape): Value {
    expectShapes(sizeOf(x.shape) === sizeOf(shape), 'reshape', x.shape, shape);
    return sameShape(x.shape, shape) ? x : this.emitOne({ kind: 'reshape' }, [this.map(x)], shape);
  }

  transpose(x: Value, order: readonly number[]): Value {
    const shape = order.map((axis) => x.shape[axis]!);
    return this.emitOne({ kind: 'transpose', order }, [x], shape);
  }

  /** A negative axis counts from the end, here and in `slice`. */
  concat(parts: readonly Value[], along = -1): Value {
    const shapes = parts.map((part) => part.shape);
    const [first, axis] = [shapes[0]!, along < 0 ? along + shapes[0]!.length : along];
    const fit = shapes.every(
      (shape) => shape.length === first.length && sameShape(shape.with(axis, 0), first.with(axis, 0)),
    );
    expectShapes(fit, 'concat', ...shapes);
    const length = shapes.reduce((sum, shape) => sum + shape[axis]!, 0);
    return this.emitOne({ kind: 'concat', axis }, parts, first.with(axis, length));
  }

  slice(x: Value, start: number, length: number, along = -1): Value {
    const axis = along < 0 ? along + x.shape.length : along;
    expectShapes(start + length <= x.shape[axis]!, `a slice up to ${start + length}`, x.shape);
    return this.emitOne({ kind: 'slice', axis, start }, [x], x.shape.with(axis, length));
  }

  lookup(table: Value, indices: Value): Value {
    expectShapes(table.shape.length === 2, 'lookup', table.shape, indices.shape);
    return this.emitOne({ kind: 'lookup' }, [table, this.map(indices)], [...indices.shape, table.shape[1]!]);
  }

  matmul(a: Value, b: Value, transposeA = false, transposeB = false): Value {
    const matrix = ({ shape }: Value, isTransposed: boolean): Shape =>
      isTransposed ? shape.slice(-2).reverse() : shape.slice(-2);
    const [[rows, inner], [innerOfB, columns]] = [matrix(a, transposeA), matrix(b, transposeB)];
    const leading = a.shape.slice(0, -2);
    const isPaired = sameShape(leading, b.shape.slice(0, -2)) || (b.shape.length === 2 && !transposeA);
    expectShapes(
      isPaired && inner === innerOfB && columns !== undefined && inner !== undefined,
      'matmul',
      a.shape,
      b.shape,
    );
    return this.emitOne({ kind: 'matmul', transposeA, transposeB }, [a, b], [...leading, rows!, columns!]);
  }

  composite(composite: Composite, inputs: readonly Value[]): Value {
    return this.emitOne({ kind: 'composite', composite }, inputs, compositeShape(composite, inputs));
  }

  conv(x: Value, filter: Value, window: Convolution): Value {
    const outputs = filter.shape.at(-1)!;
    const expected = [...window.kernel, mapAxes(x.shape).channels / window.groups, outputs];
    expectShapes(sameShape(filter.shape, expected) && outputs % window.groups === 0, 'conv', x.shape, filter.shape);
    return this.emitOne({ kind: 'conv', window }, [x, filter], slide(x.shape, window, outputs));
  }

  batchNorm(x: Value, scale: Value, shift: Value, epsilon: number): { y: Value; mean: Value; variance: Value } {
    const channels = [mapAxes(x.shape).channels];
    const outputs = this.emit({ kind: 'batchNorm', epsilon }, [x, scale, shift], [x.shape, channels, channels]);
    return { y: outputs[0]!, mean: outputs[1]!, variance: outputs[2]! };
  }

  pool(kind: 'maxPool' | 'averagePool', x: Value, window: Window): Value {
    return this.emitOne({ kind, window }, [x], slide(x.shape, window));
  }

  finish(outputs: Readonly<Record<string, Value>> = {}): Program {
    return removeUnused({ nodes: this.nodes, outputs, writes: this.writes });
  }

  private source(kind: 'input' | 'state', name: string, shape: Shape, type: DataType): Value {
    const key = `${kind} ${name}`;
    const value = this.sources.get(key) ?? this.emit({ kind, name }, [], [shape], type)[0]!;
    expectShapes(sameShape(value.shape, shape), key, value.shape, shape);
    this.sources.set(key, value);
    return value;
  }
}

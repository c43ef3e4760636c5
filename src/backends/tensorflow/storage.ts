// The types that a program's values are kept in, and that its operations work in.

import { type Expression, isCall, type Operator } from '../../graph/expression.ts';
import { activationsIn } from '../../graph/precision.ts';
import { type Node, type Precision, type Program, resultsOf, type Value } from '../../graph/program.ts';
import type { FloatType, HalfType } from './graph-def.ts';

/** In 16 bits these give what float32 would, once rounded, so their maps need not be widened first. */
const EXACT_IN_HALF: readonly Operator[] = ['add', 'relu', 'relu6', 'reluGradient', 'relu6Gradient'];

export class Storage {
  private readonly halved: Set<Value>;
  private readonly half: FloatType;

  constructor(program: Program, precision: Precision, half: HalfType) {
    this.half = precision === 'mixed' ? half : 'float32';
    this.halved = activationsIn(program.nodes);
    // No 16-bit tensor can cross the binding, and the state is float32.
    for (const value of resultsOf(program)) this.halved.delete(value);
    for (const value of this.intermediatesIn(program.nodes)) this.halved.delete(value);
  }

  typeOf(value: Value): FloatType {
    return this.halved.has(value) ? this.half : 'float32';
  }

  /** Of the activations and weights that the node's kernel takes and gives. It sums in float32 regardless. */
  workingType(node: Node): FloatType {
    switch (node.kind) {
      case 'conv':
      case 'convInputGradient':
      case 'convFilterGradient':
      case 'maxPool':
      case 'maxPoolGradient':
        return this.half;
      // Both go by x, since what cuDNN keeps from one for the other depends on the type.
      case 'batchNorm':
        return this.typeOf(node.inputs[0]!);
      case 'batchNormGradient':
        return this.typeOf(node.inputs[1]!);
      case 'matmul':
        return node.inputs.some((input) => this.halved.has(input)) ? this.half : 'float32';
      case 'map':
        return this.isExactInHalf(node.expression) ? this.half : 'float32';
      default:
        return this.typeOf(node.outputs[0]!);
    }
  }

  /**
   * What one float32 expression only hands on to more float32 work. WebGPU fuses these away, and they may be far larger
   * or smaller than any activation.
   */
  private intermediatesIn(nodes: readonly Node[]): Value[] {
    const readers = new Map<Value, Node[]>();
    for (const node of nodes) {
      for (const input of node.inputs.filter((value) => this.halved.has(value))) {
        readers.set(input, [...(readers.get(input) ?? []), node]);
      }
    }
    return nodes.flatMap((node) => {
      const users = readers.get(node.outputs[0]!) ?? [];
      const isHandedOn = node.kind === 'map' && users.length === 1;
      return isHandedOn && [node, users[0]!].every((each) => this.workingType(each) === 'float32') ? node.outputs : [];
    });
  }

  private isExactInHalf(expression: Expression): boolean {
    if (typeof expression === 'number') return false;
    if (!isCall(expression)) return this.halved.has(expression);
    return EXACT_IN_HALF.includes(expression.operator) && expression.operands.every((x) => this.isExactInHalf(x));
  }
}

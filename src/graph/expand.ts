// Replaces the composite operations and functions that a back end or a format does not have.

import { mapValues } from '../util/records.ts';
import { ProgramBuilder } from './builder.ts';
import { writeExpansion } from './composites.ts';
import { substitute, valuesIn } from './expression.ts';
import { expandFunctions } from './functions.ts';
import { differentiate } from './gradients.ts';
import { removeUnused } from './passes.ts';
import { type Node, type NodeOf, newValue, type Program, type Value } from './program.ts';

/** The names of the composite operations and operators that need no expanding. One has its gradient with it. */
export type Supplied = ReadonlySet<string>;

/** A composite's nodes, written for inputs of their own: one value may be two of its inputs. */
interface Expansion {
  readonly builder: ProgramBuilder;
  readonly inputs: readonly Value[];
  readonly result: Value;
}

class Expander {
  readonly nodes: Node[] = [];
  private readonly replacements = new Map<Value, Value>();
  /** By the composite's output, through which its gradient finds it. */
  private readonly expansions = new Map<Value, Expansion>();

  constructor(private readonly supplied: Supplied) {}

  readonly resolve = (value: Value): Value => {
    const replacement = this.replacements.get(value);
    return replacement ? this.resolve(replacement) : value;
  };

  add(node: Node): void {
    if (node.kind === 'composite' && !this.supplied.has(node.composite.name)) this.expand(node);
    else if (node.kind === 'compositeGradient' && !this.supplied.has(node.composite.name)) this.expandGradient(node);
    else if (node.kind !== 'map') this.nodes.push({ ...node, inputs: node.inputs.map(this.resolve) });
    else {
      const expression = expandFunctions(substitute(node.expression, this.resolve), this.supplied);
      this.nodes.push({ ...node, expression, inputs: valuesIn(expression) });
    }
  }

  private replace(values: readonly Value[], replacements: readonly Value[]): void {
    for (const [index, value] of values.entries()) this.replacements.set(value, replacements[index]!);
  }

  private expand({ composite, inputs: given, outputs, origin }: NodeOf<'composite'>): void {
    const builder = new ProgramBuilder();
    builder.origin = origin;
    const inputs = given.map(({ shape }) => newValue(shape));
    const result = writeExpansion(builder, composite, inputs);
    this.expansions.set(outputs[0]!, { builder, inputs, result });
    this.replace([...inputs, ...outputs], [...given, result]);
    for (const node of builder.nodes) this.add(node);
  }

  private expandGradient({ inputs: [dy, y], outputs }: NodeOf<'compositeGradient'>): void {
    const { builder, inputs, result } = this.expansions.get(y!)!;
    const forward = builder.nodes.length;
    this.replace(outputs, differentiate(builder, result, dy!, inputs));
    for (const node of builder.nodes.slice(forward)) this.add(node);
  }
}

export function expandComposites(program: Program, supplied: Supplied): Program {
  const expander = new Expander(supplied);
  for (const node of program.nodes) expander.add(node);
  const [outputs, writes] = [mapValues(program.outputs, expander.resolve), mapValues(program.writes, expander.resolve)];
  return removeUnused({ ...program, nodes: expander.nodes, outputs, writes });
}

// A program set as one TensorFlow graph. The programs are its entry points, since two graphs share no variables.

import type { Program, ProgramSet, Value } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import { mapValues } from '../../records.ts';
import { after, attribute, CPU, GraphWriter, type NodeDef } from './graph-def.ts';
import { lowerOperation } from './operations.ts';

/** The tensors to feed and to fetch, by the names that the core knows them by. */
export interface EntryPoint {
  readonly feeds: Readonly<Record<string, string>>;
  readonly fetches: Readonly<Record<string, string>>;
  /** Fetching this makes the writes happen. */
  readonly done: string;
}

export interface Variable {
  readonly handle: string;
  readonly read: string;
  /** Feed the new values here, and fetch `written`. */
  readonly feed: string;
  readonly written: string;
}

export interface LoweredSet {
  readonly nodes: readonly NodeDef[];
  readonly programs: Readonly<Record<string, EntryPoint>>;
  readonly variables: Readonly<Record<string, Variable>>;
  /** Fetching this fills every variable with zeros. */
  readonly cleared: string;
}

const FLOAT = { dtype: attribute.type('float32') };

/** Only a tensor can be fetched, so a scalar stands for "these have run". */
function completion(graph: GraphWriter, nodes: readonly string[]): string {
  const inputs = [graph.constant('float32', [0], [], CPU), ...nodes.map(after)];
  return graph.node('Identity', inputs, { T: attribute.type('float32') }, CPU);
}

/**
 * Everything is fed as flat int32 words and reinterpreted on the CPU: the binding would send any other type to the
 * GPU and fetch it back before the run.
 */
function feed(graph: GraphWriter, { type, shape }: Omit<Value, 'id'>): { placeholder: string; tensor: string } {
  const count = sizeOf(shape);
  const words = type === 'uint8' ? Math.ceil(count / 4) : count;
  const onCpu = (values: Shape): string => graph.constant('int32', values, [values.length], CPU);
  const T = attribute.type(type);
  const reshape = (x: string, to: Shape): string => graph.node('Reshape', [x, onCpu(to)], { T }, CPU);

  const declared = { dtype: attribute.type('int32'), shape: attribute.shape([words]) };
  const placeholder = graph.node('Placeholder', [], declared, CPU);
  let tensor = graph.node('Bitcast', [placeholder], { T: attribute.type('int32'), type: T }, CPU);
  if (type === 'uint8' && count < 4 * words) {
    const inputs = [reshape(tensor, [4 * words]), onCpu([0]), onCpu([count])];
    tensor = graph.node('Slice', inputs, { T, Index: attribute.type('int32') }, CPU);
  }
  tensor = reshape(tensor, shape);
  // A fed tensor may be the caller's own memory, which must not become a variable's. The cast copies other types.
  return { placeholder, tensor: type === 'float32' ? graph.float('DeepCopy', [tensor]) : tensor };
}

function declareVariable(graph: GraphWriter, name: string, shape: Shape): Variable {
  graph.scope = `state/${name}`;
  const declared = { ...FLOAT, shape: attribute.shape(shape), shared_name: attribute.text(name) };
  const handle = graph.node('VarHandleOp', [], declared);
  const { placeholder, tensor } = feed(graph, { type: 'float32', shape });
  const assignment = graph.node('AssignVariableOp', [handle, tensor], FLOAT);
  const read = graph.node('ReadVariableOp', [handle], FLOAT);
  return { handle, read, feed: placeholder, written: completion(graph, [assignment]) };
}

function lowerProgram(
  graph: GraphWriter,
  name: string,
  program: Program,
  variables: Readonly<Record<string, Variable>>,
): EntryPoint {
  const feeds: Record<string, string> = {};
  const tensors = new Map<Value, string>();
  const tensorOf = (value: Value): string => tensors.get(value)!;

  for (const node of program.nodes) {
    graph.scope = `${name}/${node.origin}`;
    const output = node.outputs[0]!;
    if (node.kind === 'input') {
      const { placeholder, tensor } = feed(graph, output);
      feeds[node.name] = placeholder;
      tensors.set(output, tensor);
    } else if (node.kind === 'state') {
      tensors.set(output, variables[node.name]!.read);
    } else {
      for (const [index, tensor] of lowerOperation(graph, node, tensorOf).entries()) {
        tensors.set(node.outputs[index]!, tensor);
      }
    }
  }

  // An assignment swaps the variable's buffer for another, so what was read before it stays as it was.
  const assignments = Object.entries(program.writes).map(([variable, value]) => {
    graph.scope = `${name}/${variable}`;
    const { handle, read } = variables[variable]!;
    return graph.node('AssignVariableOp', [handle, tensorOf(value), after(read)], FLOAT);
  });
  graph.scope = name;
  return { feeds, fetches: mapValues(program.outputs, tensorOf), done: completion(graph, assignments) };
}

/** `device` is TensorFlow's name for it, such as `/device:GPU:0`. */
export function lowerProgramSet({ state, programs }: ProgramSet, device: string): LoweredSet {
  const graph = new GraphWriter(device);
  const variables = mapValues(state, (shape, name) => declareVariable(graph, name, shape));
  graph.scope = 'clear';
  const clearing = Object.entries(state).map(([name, shape]) => {
    const zeros = graph.float('Fill', [graph.integers(shape), graph.scalar(0)]);
    return graph.node('AssignVariableOp', [variables[name]!.handle, zeros], FLOAT);
  });
  return {
    variables,
    cleared: completion(graph, clearing),
    programs: mapValues(programs, (program, name) =>
      graph.inOrder(() => lowerProgram(graph, name, program, variables)),
    ),
    nodes: graph.nodes,
  };
}

// A program set as one TensorFlow graph. The programs are its entry points, since two graphs share no variables.

import type { Program, ProgramSet, Value } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import { mapValues } from '../../records.ts';
import { after, attribute, CPU, GraphWriter, type NodeDef } from './graph-def.ts';
import { lowerOperation } from './operations.ts';
import type { SessionConfig } from './protobuf.ts';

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
  readonly config: SessionConfig;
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

/**
 * On the CPU a variable's buffer is overwritten, so its readers must have run. Swapping it for the new value's, as
 * TensorFlow's own assignment does, scatters the state through the allocator's heap, and costs ResNet-50 0.5 GB.
 */
function assign(
  graph: GraphWriter,
  { handle, read }: Pick<Variable, 'handle' | 'read'>,
  tensor: string,
  shape: Shape,
): string {
  if (!graph.isCpu) return graph.node('AssignVariableOp', [handle, tensor, after(read)], FLOAT);
  const row = [1, sizeOf(shape)];
  return graph.float('InplaceUpdate', [graph.reshape(read, row), graph.integers([0]), graph.reshape(tensor, row)]);
}

function declareVariable(graph: GraphWriter, name: string, shape: Shape): Variable {
  graph.scope = `state/${name}`;
  const declared = { ...FLOAT, shape: attribute.shape(shape), shared_name: attribute.text(name) };
  const handle = graph.node('VarHandleOp', [], declared);
  const read = graph.node('ReadVariableOp', [handle], FLOAT);
  const { placeholder, tensor } = feed(graph, { type: 'float32', shape });
  return {
    handle,
    read,
    feed: placeholder,
    written: completion(graph, [assign(graph, { handle, read }, tensor, shape)]),
  };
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

  /** Values that may share a variable's buffer: TensorFlow passes one through where there is nothing to do. */
  const views = new Set<Value>();

  for (const node of program.nodes) {
    graph.scope = `${name}/${node.origin}`;
    const output = node.outputs[0]!;
    if (node.kind === 'state' || (node.inputs.length === 1 && views.has(node.inputs[0]!))) views.add(output);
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

  graph.scope = name;
  const settled = (value: Value): string =>
    views.has(value) ? graph.float('DeepCopy', [tensorOf(value)]) : tensorOf(value);
  const fetches = mapValues(program.outputs, settled);
  const results = mapValues(program.writes, settled);
  const assignments = Object.entries(program.writes).map(([variable, { shape }]) =>
    assign(graph, variables[variable]!, results[variable]!, shape),
  );
  return { feeds, fetches, done: completion(graph, assignments) };
}

const CPU_CONFIG: SessionConfig = {
  // One operation at a time, started from the calling thread, each on every core.
  interOpParallelismThreads: -1,
  // TensorFlow's graph optimizers delay the first step, gain nothing here, and could make two variables share a buffer.
  // oneDNN's rewriting is apart from them.
  graphOptions: { optimizerOptions: { optLevel: -1 }, rewriteOptions: { disableMetaOptimizer: true } },
};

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
    config: graph.isCpu ? CPU_CONFIG : {},
  };
}

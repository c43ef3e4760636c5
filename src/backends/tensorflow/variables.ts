// The state, as TensorFlow's resource variables.

import { newValue } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import { fillCall, updateCall } from '../cpu/steps.ts';
import { feed, receive } from './feeds.ts';
import { after, attribute, completion, type GraphWriter } from './graph-def.ts';
import { callKernel } from './native.ts';
import { enterScope } from './replicas.ts';

/** One replica's copy of a state tensor. */
interface Copy {
  readonly handle: string;
  readonly read: string;
}

export interface Variable {
  readonly copies: readonly Copy[];
  /** Feed the new values here, and fetch `written`. */
  readonly feed: string;
  readonly written: string;
}

const FLOAT = { dtype: attribute.type('float32') };

/**
 * With the CPU's kernels a variable's buffer is overwritten, so its readers must have run. Swapping it for the new value's, as
 * TensorFlow's own assignment does, scatters the state through the allocator's heap, and costs ResNet-50 0.5 GB.
 */
export function assign(graph: GraphWriter, { handle, read }: Copy, tensor: string, shape: Shape): string {
  if (!graph.usesCpuKernels) return graph.node('AssignVariableOp', [handle, tensor, after(read)], FLOAT);
  const row = [1, sizeOf(shape)];
  return graph.float('InplaceUpdate', [graph.reshape(read, row), graph.integers([0]), graph.reshape(tensor, row)]);
}

/** A read within one of XLA's clusters. Outside it, each would be an operation of its own in every step. */
export function readWithin(graph: GraphWriter, { handle }: Copy, cluster: number): string {
  return graph.operation('float32', cluster, () => graph.node('ReadVariableOp', [handle], FLOAT));
}

/** In under half the nodes of TensorFlow's way. Most of a graph's nodes are these, and each delays the first step. */
function writerWithKernel(
  graphs: readonly GraphWriter[],
  copies: readonly Copy[],
  shape: Shape,
): Omit<Variable, 'copies'> {
  const { placeholder, tensor } = receive(graphs[0]!, 'float32', sizeOf(shape));
  const writes = graphs.map((graph, replica) => {
    const call = updateCall([newValue(shape)], shape, [{ tensor: copies[replica]!.read }], () => ({ tensor }));
    return callKernel(graph, call, [{ shape: [] }])[0]!;
  });
  return { feed: placeholder, written: writes.length === 1 ? writes[0]! : completion(graphs[0]!, writes) };
}

/** Tandem's kernel asks for huge pages, which the state then keeps. */
function zeros(graph: GraphWriter, shape: Shape): string {
  if (!graph.options.native) return graph.float('Fill', [graph.integers(shape), graph.scalar(0)]);
  return callKernel(graph, fillCall(0, shape), [{ shape }])[0]!;
}

export function declareVariable(graphs: readonly GraphWriter[], name: string, shape: Shape): Variable {
  enterScope(graphs, `state/${name}`);
  const copies = graphs.map((graph) => {
    const declared = { ...FLOAT, shape: attribute.shape(shape), shared_name: attribute.text(graph.scope) };
    const handle = graph.node('VarHandleOp', [], declared);
    return { handle, read: graph.node('ReadVariableOp', [handle], FLOAT) };
  });
  if (graphs[0]!.options.native) return { copies, ...writerWithKernel(graphs, copies, shape) };
  // Overwriting a buffer is a copy, and so is the transfer to a card.
  const isCopiedOn = graphs[0]!.usesCpuKernels || !graphs[0]!.isCpu;
  const { placeholders, tensors } = feed(graphs, { type: 'float32', shape }, { isCopiedOn });
  const assignments = graphs.map((graph, replica) => assign(graph, copies[replica]!, tensors[replica]!, shape));
  return { copies, feed: placeholders[0]!, written: completion(graphs[0]!, assignments) };
}

/** Fetching what this gives fills every variable with zeros. */
export function clearing(
  graphs: readonly GraphWriter[],
  state: Readonly<Record<string, Shape>>,
  variables: Readonly<Record<string, Variable>>,
): string {
  enterScope(graphs, 'clear');
  const assignments = graphs.flatMap((graph, replica) =>
    Object.entries(state).map(([name, shape]) => {
      const { handle } = variables[name]!.copies[replica]!;
      return graph.node('AssignVariableOp', [handle, zeros(graph, shape)], FLOAT);
    }),
  );
  return completion(graphs[0]!, assignments);
}

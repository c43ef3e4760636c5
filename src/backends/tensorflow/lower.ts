// A program set as one TensorFlow graph. The programs are its entry points, since two graphs share no variables.

import { expandComposites } from '../../graph/expand.ts';
import { type NodeOf, nodesOfKind, type Precision, type Program, type ProgramSet } from '../../graph/program.ts';
import { mapValues } from '../../util/records.ts';
import type { CompileOptions } from '../backend.ts';
import { after, completion, type GraphOptions, GraphWriter, type NodeDef, PLAIN_GRAPH } from './graph-def.ts';
import { suppliedFor } from './operations.ts';
import { type Body, ProgramLowering } from './program.ts';
import type { SessionConfig } from './protobuf.ts';
import { enterScope } from './replicas.ts';
import { Stage, type StagingFeeds } from './staging.ts';
import { clearing, declareVariable, type Variable } from './variables.ts';

/**
 * An input that a run finds on the devices. Whether or not the next array is at hand, a run has the same feeds and
 * fetches, since TensorFlow optimizes and compiles the graph anew for each set of those.
 */
interface Staged {
  readonly input: string;
  /** Every run feeds these, with the next run's array or with nothing. */
  readonly next: StagingFeeds;
  /** Where the last run did not leave the array, feed it here and fetch `stored`. */
  readonly missed: StagingFeeds;
  readonly stored: string;
}

/** The tensors to feed and to fetch, by the names that the core knows them by. */
interface EntryPoint extends Pick<Body, 'feeds' | 'fetches' | 'rehearsed'> {
  /** Fetching this makes the writes happen. */
  readonly done: string;
  readonly staged?: Staged;
}

export interface LoweredSet {
  readonly nodes: readonly NodeDef[];
  readonly config: SessionConfig;
  readonly programs: Readonly<Record<string, EntryPoint>>;
  readonly variables: Readonly<Record<string, Variable>>;
  /** Fetching this fills every variable with zeros. */
  readonly cleared: string;
}

export interface LoweringOptions extends Partial<GraphOptions>, Pick<CompileOptions, 'ranks'> {
  /** Whether a run copies the next run's images to the devices. By default, on GPUs. */
  readonly stages?: boolean;
}

/** The bulk of what a program is fed, where each replica has its own part of it. */
function stagedInput(program: Program, replicas: number): NodeOf<'input'> | undefined {
  return nodesOfKind(program, 'input').find(
    ({ name, outputs }) =>
      outputs[0]!.type === 'uint8' && (replicas === 1 || program.replication?.divided.includes(name)),
  );
}

function lowerEntryPoint(
  graphs: readonly GraphWriter[],
  name: string,
  program: Program,
  precision: Precision,
  variables: Readonly<Record<string, Variable>>,
  { stages, ranks }: LoweringOptions,
): EntryPoint {
  const count = program.replication?.count ?? graphs.length;
  if (count !== graphs.length) throw new Error(`${name} is for ${count} replicas, not ${graphs.length}`);
  const bulk = stages ? stagedInput(program, count) : undefined;
  enterScope(graphs, `${name}/staged`);
  const stage = bulk && new Stage(graphs, bulk.outputs[0]!);
  const staging = bulk && { input: bulk, tensors: stage!.tensors };
  const lowerInOrder = graphs.reduce(
    (lower, graph) => () => graph.inOrder(lower),
    () => new ProgramLowering(graphs, name, program, precision, variables, ranks, staging).lower(),
  );
  const { received, assignments, ...entryPoint } = lowerInOrder();
  const next = stage?.storeNext(received);
  // One message from each card says that all its work is done, in place of one for each variable.
  const effects = graphs.map((graph, replica) =>
    graph.node('NoOp', [...assignments[replica]!, ...(next ? [next.stores[replica]!] : [])].map(after)),
  );
  const done = completion(graphs[0]!, effects);
  if (!stage) return { ...entryPoint, done };
  const { feeds: missed, stores } = stage.storeAlone();
  const staged = { input: bulk!.name, next: next!.feeds, missed, stored: completion(graphs[0]!, stores) };
  return { ...entryPoint, done, staged };
}

const AS_WRITTEN: SessionConfig = {
  graphOptions: { optimizerOptions: { optLevel: -1 }, rewriteOptions: { disableMetaOptimizer: true } },
};

/** XLA folds, fuses and chooses layouts itself. Without it, a GPU gains from TensorFlow's optimizers. */
function gpuConfig(xla: boolean): SessionConfig {
  return xla ? AS_WRITTEN : {};
}

const CPU_CONFIG: SessionConfig = {
  // One operation at a time, started from the calling thread, each on every core.
  interOpParallelismThreads: -1,
  // TensorFlow's graph optimizers delay the first step, gain nothing here, and could make two variables share a buffer.
  // oneDNN's rewriting is apart from them.
  ...AS_WRITTEN,
};

/** `devices` are TensorFlow's names, such as `/device:GPU:0`, one for each replica. The CPU may be named several times. */
export function lowerProgramSet(
  { state, programs, precision }: ProgramSet,
  devices: string | readonly string[],
  options: LoweringOptions = {},
): LoweredSet {
  const { xla = PLAIN_GRAPH.xla, half = PLAIN_GRAPH.half, fusesAttention, native } = options;
  const graphs = [devices].flat().map((device) => new GraphWriter(device, { xla, half, fusesAttention, native }));
  const first = graphs[0]!;
  const { stages = !first.isCpu, ranks } = options;
  const variables = mapValues(state, (shape, name) => declareVariable(graphs, name, shape));
  // For Tandem's kernels, fusion expands what they lack.
  const expanded = (program: Program): Program =>
    native ? program : expandComposites(program, suppliedFor(first, program, precision));
  return {
    variables,
    cleared: clearing(graphs, state, variables),
    programs: mapValues(programs, (program, name) =>
      lowerEntryPoint(graphs, name, expanded(program), precision, variables, { stages, ranks }),
    ),
    nodes: graphs.flatMap(({ nodes }) => nodes),
    config: first.isCpu ? CPU_CONFIG : gpuConfig(xla),
  };
}

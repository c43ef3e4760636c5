// One program's nodes and writes, on each replica.

import type { Step } from '../../graph/fusion.ts';
import { activationsIn } from '../../graph/precision.ts';
import { type Node, type NodeOf, nodesOfKind, type Precision, type Program, type Value } from '../../graph/program.ts';
import { fuseProgram } from '../../graph/updates.ts';
import { mapValues } from '../../util/records.ts';
import type { RankLink } from '../backend.ts';
import { halvesIn } from '../cpu/halves.ts';
import { isNative, kernelCall, NATIVE_ABILITIES, updateCall } from '../cpu/steps.ts';
import { clustersOf, lastCluster } from './clusters.ts';
import { feed } from './feeds.ts';
import { completion, type GraphWriter } from './graph-def.ts';
import { callKernel, type KernelInput } from './native.ts';
import { lowerOperation } from './operations.ts';
import { enterScope, mergeOutput } from './replicas.ts';
import { Storage } from './storage.ts';
import { SumLowering } from './sums.ts';
import { assign, readWithin, type Variable } from './variables.ts';

export interface Body {
  /** An array is cut into as many equal parts as it has placeholders. */
  readonly feeds: Readonly<Record<string, readonly string[]>>;
  readonly fetches: Readonly<Record<string, string>>;
  /** Fetching this runs all that comes before the replicas' sums, and changes nothing. */
  readonly rehearsed?: string;
  /** The fed inputs, on the host. */
  readonly received: readonly string[];
  /** By replica. */
  readonly assignments: readonly (readonly string[])[];
}

/** An input that is already on the devices. */
interface StagedInput {
  readonly input: Node;
  readonly tensors: readonly string[];
}

type Sum = NodeOf<'sumReplicas'>;

/** By replica. */
type Outputs = (readonly string[])[];

export class ProgramLowering {
  private readonly feeds: Record<string, readonly string[]> = {};
  private readonly received: string[] = [];
  /** Each value's tensor, by replica. */
  private readonly tensors = new Map<Value, string[]>();
  private readonly storage: Storage;
  private readonly sums: SumLowering;

  constructor(
    private readonly graphs: readonly GraphWriter[],
    private readonly name: string,
    private readonly program: Program,
    private readonly precision: Precision,
    private readonly variables: Readonly<Record<string, Variable>>,
    ranks?: RankLink,
    private readonly staged?: StagedInput,
  ) {
    const { half, native } = graphs[0]!.options;
    // Beside Tandem's kernels, TensorFlow's work in float32 alone.
    this.storage = new Storage(program, native ? 'fp32' : precision, half);
    this.sums = new SumLowering(graphs, ranks);
  }

  lower(): Body {
    return this.graphs[0]!.options.native ? this.fused() : this.asWritten();
  }

  /** Node by node, with TensorFlow's kernels. */
  private asWritten(): Body {
    const { graphs, program, variables } = this;
    /** Values that may share a variable's buffer: TensorFlow passes one through where there is nothing to do. */
    const views = new Set<Value>();
    for (const [node, cluster] of clustersOf(program.nodes)) {
      if (node.kind === 'state' || (node.inputs.length === 1 && views.has(node.inputs[0]!)))
        views.add(node.outputs[0]!);
      if (node.kind === 'sumReplicas') this.startSum(node, cluster);
      else this.add(node, cluster, () => this.lowerNode(node, cluster));
    }
    const settled = (replica: number, value: Value): string => {
      const tensor = this.tensorOf(replica, value);
      return views.has(value) ? graphs[replica]!.float('DeepCopy', [tensor]) : tensor;
    };
    return this.finish(program.outputs, settled, (graph, replica) => {
      if (graph.options.xla) return this.assignWithin(graph, replica);
      const results = mapValues(program.writes, (value) => settled(replica, value));
      return Object.entries(program.writes).map(([variable, { shape }]) =>
        assign(graph, variables[variable]!.copies[replica]!, results[variable]!, shape),
      );
    });
  }

  /** Within XLA's last cluster, each after its variable's read. */
  private assignWithin(graph: GraphWriter, replica: number): string[] {
    const { program, variables } = this;
    const before = new Map(nodesOfKind(program, 'state').map(({ name, outputs }) => [name, outputs[0]!]));
    return graph.operation('float32', lastCluster(program), () =>
      Object.entries(program.writes).map(([name, value]) => {
        const { handle } = variables[name]!.copies[replica]!;
        const read = this.tensorOf(replica, before.get(name) ?? value);
        return assign(graph, { handle, read }, this.tensorOf(replica, value), value.shape);
      }),
    );
  }

  /** In fused steps, with Tandem's kernels. */
  private fused(): Body {
    const { graphs, program, variables } = this;
    const fused = fuseProgram(program, NATIVE_ABILITIES);
    const { steps, updates, outputs } = fused;
    const isMixed = this.precision === 'mixed';
    const halves = isMixed ? halvesIn(fused) : new Set<Value>();
    const paired = activationsIn(isMixed && graphs[0]!.options.native!.pairsFactors ? steps : []);
    const typeOf = (value: Value): 'float32' | 'bfloat16' => (halves.has(value) ? 'bfloat16' : 'float32');
    const inputOf =
      (replica: number) =>
      (value: Value): KernelInput => ({
        tensor: graphs[replica]!.cast(this.tensorOf(replica, value), value.type, 'float32'),
        type: typeOf(value),
      });
    const lowerStep = (step: Exclude<Step, Sum>, cluster: number, timer: number): Outputs => {
      const values = [...step.inputs, ...step.outputs];
      if (isNative(step)) {
        const results = step.outputs.map((value) => ({ shape: value.shape, type: typeOf(value) }));
        const pairsFactors = values.some((value) => paired.has(value));
        return graphs.map((graph, replica) =>
          callKernel(graph, { ...kernelCall(step, inputOf(replica)), pairsFactors }, results, timer),
        );
      }
      if (step.kind === 'reshape' && values.some((value) => halves.has(value))) {
        const [x, y] = values as [Value, Value];
        return graphs.map((graph, replica) => [
          graph.reshape(graph.cast(this.tensorOf(replica, x), typeOf(x), typeOf(y)), y.shape, typeOf(y)),
        ]);
      }
      const lowered = this.lowerNode(step, cluster);
      // A transpose that moves nothing shares its input's buffer, which may be a variable's.
      return step.kind === 'transpose' ? lowered.map((y, replica) => [graphs[replica]!.float('DeepCopy', y)]) : lowered;
    };
    const timers = new Map(steps.map((step, timer) => [step, timer]));
    for (const [step, cluster] of clustersOf(steps)) {
      if (step.kind === 'sumReplicas') this.startSum(step, cluster);
      else this.add(step, cluster, () => lowerStep(step, cluster, timers.get(step)!));
    }
    return this.finish(outputs, this.tensorOf, (graph, replica) =>
      updates.flatMap((update) => {
        const names = Object.keys(update);
        const buffers = names.map((name) => ({ tensor: variables[name]!.copies[replica]!.read }));
        const call = updateCall(Object.values(update), program.writes[names[0]!]!.shape, buffers, inputOf(replica));
        return callKernel(graph, call, [{ shape: [] }], steps.length);
      }),
    );
  }

  private readonly tensorOf = (replica: number, value: Value): string => this.tensors.get(value)![replica]!;

  /** Before nodes that read `inputs` are written. */
  private enter({ origin, inputs }: Pick<Node, 'origin' | 'inputs'>, cluster: number): void {
    enterScope(this.graphs, `${this.name}/${origin}`);
    for (const [value, tensors] of this.sums.finish(inputs, cluster)) this.tensors.set(value, tensors);
  }

  private startSum(sum: Sum, cluster: number): void {
    this.enter(sum, cluster);
    const terms = this.graphs.map((_, replica) => sum.inputs.map((value) => this.tensorOf(replica, value)));
    this.sums.start(sum, terms, cluster);
  }

  private add(node: Pick<Node, 'origin' | 'inputs' | 'outputs'>, cluster: number, lower: () => Outputs): void {
    this.enter(node, cluster);
    const lowered = lower();
    for (const [index, value] of node.outputs.entries())
      this.tensors.set(
        value,
        lowered.map((tensors) => tensors[index]!),
      );
  }

  private lowerNode(node: Exclude<Node, Sum>, cluster: number): Outputs {
    const { graphs, staged } = this;
    switch (node.kind) {
      case 'input': {
        if (node === staged?.input) return staged.tensors.map((tensor) => [tensor]);
        const isDivided = this.program.replication?.divided.includes(node.name);
        const fed = feed(graphs, node.outputs[0]!, { isDivided });
        this.feeds[node.name] = fed.placeholders;
        this.received.push(...fed.received);
        return fed.tensors.map((tensor) => [tensor]);
      }
      case 'state':
        return this.variables[node.name]!.copies.map((copy, replica) => [
          graphs[replica]!.options.xla ? readWithin(graphs[replica]!, copy, cluster) : copy.read,
        ]);
      default:
        return graphs.map((graph, replica) =>
          lowerOperation(graph, node, (value) => this.tensorOf(replica, value), this.storage, cluster),
        );
    }
  }

  private finish(
    outputs: Program['outputs'],
    fetched: (replica: number, value: Value) => string,
    write: (graph: GraphWriter, replica: number) => string[],
  ): Body {
    const { graphs, program, feeds, received, sums } = this;
    const summed = nodesOfKind(program, 'sumReplicas').flatMap((sum) => sum.outputs);
    this.enter({ origin: 'sums', inputs: summed }, lastCluster(program));
    enterScope(graphs, this.name);
    const rehearsed = sums.rehearsed.length > 0 ? completion(graphs[0]!, sums.rehearsed) : undefined;
    const fetches = mapValues(outputs, (value, output) =>
      mergeOutput(graphs, output, program.replication, (replica) => fetched(replica, value)),
    );
    return { feeds, fetches, rehearsed, received, assignments: graphs.map(write) };
  }
}

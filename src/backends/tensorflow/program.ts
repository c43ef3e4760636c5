// One program's nodes and writes, on each replica.

import type { Step } from '../../graph/fusion.ts';
import { type Node, nodesOfKind, type Precision, type Program, type Value } from '../../graph/program.ts';
import { fuseProgram } from '../../graph/updates.ts';
import { mapValues } from '../../records.ts';
import { clustersOf, lastCluster } from './clusters.ts';
import { feed } from './feeds.ts';
import { completion, type GraphWriter } from './graph-def.ts';
import { callKernel } from './native/kernel.ts';
import { isNative, kernelCall, NATIVE_ABILITIES, updateCall } from './native/steps.ts';
import { lowerOperation } from './operations.ts';
import { enterScope, lowerReplicaSum, mergeOutput } from './replicas.ts';
import { Storage } from './storage.ts';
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

/** By replica. */
type Outputs = (readonly string[])[];

export class ProgramLowering {
  private readonly feeds: Record<string, readonly string[]> = {};
  private readonly received: string[] = [];
  private readonly exchanged: string[] = [];
  /** Each value's tensor, by replica. */
  private readonly tensors = new Map<Value, string[]>();
  private readonly storage: Storage;
  private readonly clusters: Map<Node, number>;

  constructor(
    private readonly graphs: readonly GraphWriter[],
    private readonly name: string,
    private readonly program: Program,
    precision: Precision,
    private readonly variables: Readonly<Record<string, Variable>>,
    private readonly staged?: StagedInput,
  ) {
    this.storage = new Storage(program, precision, graphs[0]!.options.half);
    this.clusters = clustersOf(program);
  }

  lower(): Body {
    return this.graphs[0]!.options.nativeOperation ? this.fused() : this.asWritten();
  }

  /** Node by node, with TensorFlow's kernels. */
  private asWritten(): Body {
    const { graphs, program, variables } = this;
    /** Values that may share a variable's buffer: TensorFlow passes one through where there is nothing to do. */
    const views = new Set<Value>();
    for (const node of program.nodes) {
      if (node.kind === 'state' || (node.inputs.length === 1 && views.has(node.inputs[0]!)))
        views.add(node.outputs[0]!);
      this.add(node, () => this.lowerNode(node));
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
    const { steps, updates, outputs } = fuseProgram(program, NATIVE_ABILITIES);
    const floatsOf =
      (replica: number) =>
      (value: Value): string =>
        graphs[replica]!.cast(this.tensorOf(replica, value), value.type, 'float32');
    const lowerStep = (step: Step, timer: number): Outputs => {
      if (isNative(step)) {
        const shapes = step.outputs.map(({ shape }) => shape);
        return graphs.map((graph, replica) => callKernel(graph, kernelCall(step, floatsOf(replica)), shapes, timer));
      }
      const lowered = this.lowerNode(step);
      // A transpose that moves nothing shares its input's buffer, which may be a variable's.
      return step.kind === 'transpose' ? lowered.map((y, replica) => [graphs[replica]!.float('DeepCopy', y)]) : lowered;
    };
    for (const [timer, step] of steps.entries()) this.add(step, () => lowerStep(step, timer));
    return this.finish(outputs, this.tensorOf, (graph, replica) =>
      updates.flatMap((update) => {
        const names = Object.keys(update);
        const buffers = names.map((name) => variables[name]!.copies[replica]!.read);
        const call = updateCall(Object.values(update), program.writes[names[0]!]!.shape, buffers, floatsOf(replica));
        return callKernel(graph, call, [[]], steps.length);
      }),
    );
  }

  private readonly tensorOf = (replica: number, value: Value): string => this.tensors.get(value)![replica]!;

  private add({ origin, outputs }: Pick<Node, 'origin' | 'outputs'>, lower: () => Outputs): void {
    enterScope(this.graphs, `${this.name}/${origin}`);
    const lowered = lower();
    for (const [index, value] of outputs.entries())
      this.tensors.set(
        value,
        lowered.map((tensors) => tensors[index]!),
      );
  }

  private lowerNode(node: Node): Outputs {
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
          graphs[replica]!.options.xla ? readWithin(graphs[replica]!, copy, this.clusters.get(node)!) : copy.read,
        ]);
      case 'sumReplicas': {
        const parts = graphs.map((_, replica) => node.inputs.map((value) => this.tensorOf(replica, value)));
        const { sums, packed } = lowerReplicaSum(graphs, node.inputs, parts);
        this.exchanged.push(...packed);
        return sums;
      }
      default:
        return graphs.map((graph, replica) =>
          lowerOperation(graph, node, (value) => this.tensorOf(replica, value), this.storage, this.clusters.get(node)!),
        );
    }
  }

  private finish(
    outputs: Program['outputs'],
    fetched: (replica: number, value: Value) => string,
    write: (graph: GraphWriter, replica: number) => string[],
  ): Body {
    const { graphs, feeds, received, exchanged } = this;
    enterScope(graphs, this.name);
    const rehearsed = exchanged.length > 0 ? completion(graphs[0]!, exchanged) : undefined;
    const fetches = mapValues(outputs, (value, output) =>
      mergeOutput(graphs, output, this.program.replication, (replica) => fetched(replica, value)),
    );
    return { feeds, fetches, rehearsed, received, assignments: graphs.map(write) };
  }
}

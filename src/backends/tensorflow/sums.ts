// A program's sums over its replicas and ranks. Each is started as soon as its terms are made, and finished only when
// something reads it, so it travels while the rest of the backward pass runs.

import type { NodeOf, Value } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
import type { RankLink } from '../backend.ts';
import { after, attribute, CPU, type FloatType, type GraphWriter } from './graph-def.ts';
import { allReduce } from './replicas.ts';

/** native/sums.cc registers them. */
export const SUM_OPERATIONS = { start: 'TandemStartSum', await: 'TandemAwaitSum' } as const;

type Sum = NodeOf<'sumReplicas'>;

interface UnderWay {
  readonly sum: Sum;
  /** Flat, by replica. Among ranks, they may be read only once they have been awaited. */
  readonly tensors: readonly string[];
  readonly type: FloatType;
}

export class SumLowering {
  /** The terms that go into TensorFlow's own sums, where running only as far as those starts no sum among ranks. */
  readonly rehearsed: string[] = [];
  private readonly underWay: UnderWay[] = [];
  /** The latest sum's starts, and the latest wait. Ranks match their sums by order alone, so each follows the last. */
  private starts: readonly string[] = [];
  private awaited: readonly string[] = [];

  constructor(
    private readonly graphs: readonly GraphWriter[],
    private readonly ranks?: RankLink,
  ) {}

  /** `terms` are by replica. */
  start(sum: Sum, terms: readonly (readonly string[])[], cluster: number): void {
    const { graphs, ranks } = this;
    const isHalf = Boolean(ranks?.isHalf && sum.mayRound);
    const type = isHalf && ranks?.route === 'NCCL' ? 'bfloat16' : 'float32';
    // MPI takes a card's terms on the host, and the card must not wait for that copy.
    const startsInPlace = ranks !== undefined && (ranks.route === 'NCCL' || graphs[0]!.isCpu);
    const packed = graphs.map((graph, replica) =>
      graph.operation('float32', cluster, () => {
        const flat = terms[replica]!.map((term, index) => graph.reshape(term, [sizeOf(sum.inputs[index]!.shape)]));
        // The whole of XLA's cluster then waits, so it is not queued on the device ahead of the sum before.
        const before = startsInPlace ? this.starts[replica] : undefined;
        const joined = graph.concat(flat);
        return graph.cast(before ? graph.float('Identity', [joined, after(before)]) : joined, 'float32', type);
      }),
    );
    if (graphs.length > 1 && !startsInPlace) this.rehearsed.push(...packed);
    const tensors = ranks ? this.startAmongRanks(sum, packed, type, isHalf) : allReduce(graphs, packed);
    this.underWay.push({ sum, tensors, type });
  }

  /** Finishes the sums that give any of `values`, and those before them. Gives each result's tensor, by replica. */
  finish(values: readonly Value[], cluster: number): [Value, string[]][] {
    const needed = this.underWay.findLastIndex(({ sum }) => sum.outputs.some((output) => values.includes(output)));
    return this.underWay.splice(0, needed + 1).flatMap(({ sum, tensors, type }) => {
      const whole = this.ranks ? this.awaitOldest(tensors, type) : tensors;
      const parts = this.graphs.map((graph, replica) =>
        graph.operation('float32', cluster, () => unpack(graph, graph.cast(whole[replica]!, type, 'float32'), sum)),
      );
      return sum.outputs.map((value, index): [Value, string[]] => [value, parts.map((each) => each[index]!)]);
    });
  }

  /** NCCL joins every replica of every rank. MPI joins hosts, so there a rank's replicas are added up first. */
  private startAmongRanks(sum: Sum, packed: readonly string[], type: FloatType, isHalf: boolean): readonly string[] {
    const { graphs } = this;
    const count = attribute.integer(sum.inputs.reduce((total, { shape }) => total + sizeOf(shape), 0));
    const start = (replica: number, replicas: number, inputs: readonly string[], device?: string): string => {
      const place = { replica: attribute.integer(replica), replicas: attribute.integer(replicas) };
      const attributes = { T: attribute.type(type), count, rounds: attribute.integer(Number(isHalf)), ...place };
      const before = this.starts.slice(replica, replica + 1).map(after);
      return graphs[replica]!.node(SUM_OPERATIONS.start, [...inputs, ...before], attributes, device);
    };
    if (this.ranks!.route === 'NCCL')
      this.starts = packed.map((term, replica) => start(replica, packed.length, [term]));
    else {
      const [own, ...others] = new Set(graphs.length > 1 ? allReduce(graphs, packed) : packed);
      this.starts = [start(0, 1, [own!, ...others.map(after)], CPU)];
    }
    return this.starts;
  }

  /** The wait blocks a thread, so it begins only when all that it could wait for has been started. */
  private awaitOldest(tensors: readonly string[], type: FloatType): string[] {
    const { graphs } = this;
    const wait = graphs[0]!.node(SUM_OPERATIONS.await, [...this.starts, ...this.awaited].map(after), {}, CPU);
    this.awaited = [wait];
    const device = this.ranks!.route === 'MPI' ? CPU : undefined;
    const whole = tensors.map((tensor, replica) =>
      graphs[replica]!.node('Identity', [tensor, after(wait)], { T: attribute.type(type) }, device),
    );
    return graphs.map((_, replica) => whole[replica] ?? whole[0]!);
  }
}

function unpack(graph: GraphWriter, flat: string, { outputs }: Sum): string[] {
  let end = 0;
  return outputs.map(({ shape }) => {
    end += sizeOf(shape);
    return graph.reshape(graph.slice(flat, [end - sizeOf(shape)], [sizeOf(shape)]), shape);
  });
}

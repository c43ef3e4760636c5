// Images wait in a variable on each device, so that one run can copy the next run's while it computes.

import { type Fed, receive, shaped } from './feeds.ts';
import { after, attribute, type GraphWriter } from './graph-def.ts';

/** For each replica, two placeholders that take its images cut in two, at any word. Both may be empty. */
export type StagingFeeds = readonly (readonly [head: string, rest: string])[];

interface Store {
  readonly feeds: StagingFeeds;
  /** One node for each replica. */
  readonly stores: readonly string[];
}

const ANY_LENGTH = -1;
const BYTES = attribute.type('uint8');

export class Stage {
  /** By replica, the images that the last store left. */
  readonly tensors: readonly string[];
  private readonly handles: readonly string[];
  private readonly reads: readonly string[];

  constructor(
    private readonly graphs: readonly GraphWriter[],
    value: Fed,
  ) {
    const shape = attribute.shape([ANY_LENGTH, 4]);
    this.handles = graphs.map((graph) =>
      graph.node('VarHandleOp', [], { dtype: BYTES, shape, shared_name: attribute.text(graph.scope) }),
    );
    this.reads = graphs.map((graph, replica) =>
      graph.node('ReadVariableOp', [this.handles[replica]!], { dtype: BYTES }),
    );
    this.tensors = graphs.map((graph, replica) => shaped(graph, this.reads[replica]!, value, graph.device));
  }

  /** For a call that runs nothing else. */
  storeAlone(): Store {
    return this.store([], []);
  }

  /**
   * Within the run that reads the last images. `others` are its other inputs, on the host, which set out first: a card
   * takes one copy at a time, and the computation must not wait behind this one.
   */
  storeNext(others: readonly string[]): Store {
    return this.store(others, this.reads);
  }

  private store(others: readonly string[], reads: readonly string[]): Store {
    const parts = this.graphs.map((graph, replica) => {
      const piece = (): ReturnType<typeof receive> => receive(graph, 'uint8', ANY_LENGTH, others.map(after));
      const [head, rest] = [piece(), piece()];
      // Joining copies, so on the CPU too the variable never holds the caller's memory.
      const inputs = [head.tensor, rest.tensor, graph.scalar(0, 'int32')];
      const whole = graph.node('ConcatV2', inputs, { T: BYTES, N: attribute.integer(2) });
      const assigned = [this.handles[replica]!, whole, ...reads.slice(replica, replica + 1).map(after)];
      const store = graph.node('AssignVariableOp', assigned, { dtype: BYTES });
      return { feeds: [head.placeholder, rest.placeholder] as const, store };
    });
    return { feeds: parts.map(({ feeds }) => feeds), stores: parts.map(({ store }) => store) };
  }
}

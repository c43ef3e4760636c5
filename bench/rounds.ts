// Contenders take turns, so that the machine's drift falls on all alike and each round's figures make a pair.

import { setTimeout } from 'node:timers/promises';
import { terminal } from '../node/cli/terminal/terminal.ts';
import type { KernelTime } from '../src/backends/backend.ts';
import { messageOf } from '../src/util/errors.ts';
import { figure } from './markdown.ts';

export interface Sample {
  /** A speed or a time. */
  readonly value: number;
  readonly peakMemoryBytes?: number;
  readonly deviceMemoryBytes?: number;
  /** What ran, with its versions and its device. */
  readonly description?: string;
  /** A second figure, such as a run's accuracy. */
  readonly beside?: number;
  /** Of the first steps, where they were checked. */
  readonly losses?: readonly number[];
}

export interface Contender {
  readonly name: string;
  /** The slow part of warming up, after which it holds little of a GPU's memory. */
  compile?(): Promise<unknown>;
  warmUp?(): Promise<void>;
  /** Outside this call and `warmUp`, it uses no processor. Rounds count from 0. */
  measure(round: number): Promise<Sample>;
  /** After the last round. */
  profile?(): Promise<readonly KernelTime[] | undefined>;
  stop?(): Promise<void>;
}

export interface Outcome {
  readonly name: string;
  /** One for each round, or none after a failure. */
  samples: Sample[];
  failure?: string;
  kernels?: readonly KernelTime[];
}

/** A pool's threads spin for a while after their last work. */
const SETTLING_MILLISECONDS = 250;

/** Gives an outcome for each contender, in their order. One that fails drops out, and the others go on. */
export async function takeTurns(label: string, contenders: readonly Contender[], rounds: number): Promise<Outcome[]> {
  const outcomes = contenders.map(({ name }): Outcome => ({ name, samples: [] }));

  async function turn(index: number, stage: string, work: (contender: Contender) => Promise<string>): Promise<void> {
    const [contender, outcome] = [contenders[index]!, outcomes[index]!];
    if (outcome.failure !== undefined) return;
    const start = performance.now();
    const said = await work(contender).catch(async (error: unknown) => {
      Object.assign(outcome, { samples: [], failure: messageOf(error) });
      await contender.stop?.();
      return `failed: ${outcome.failure}`;
    });
    terminal.note(`${label}, ${stage}, ${contender.name}: ${said} (${figure((performance.now() - start) / 1000)} s)`);
    await setTimeout(SETTLING_MILLISECONDS);
  }

  for (const [index, { warmUp }] of contenders.entries()) {
    if (warmUp) await turn(index, 'warm-up', () => warmUp().then(() => 'ready'));
  }
  for (let round = 0; round < rounds; round++) {
    const order = [...contenders.keys()];
    for (const index of round % 2 === 0 ? order : order.reverse()) {
      await turn(index, `round ${round + 1} of ${rounds}`, async ({ measure }) => {
        const sample = await measure(round);
        outcomes[index]!.samples.push(sample);
        return figure(sample.value);
      });
    }
  }
  for (const [index, outcome] of outcomes.entries()) {
    if (outcome.failure !== undefined) continue;
    // A profiler may be refused where timing is not.
    outcome.kernels = await contenders[index]!.profile?.().catch((error: unknown) => {
      terminal.note(`${label}, ${outcome.name}: no profile: ${messageOf(error)}`);
      return undefined;
    });
  }
  await Promise.all(contenders.map(({ stop }) => stop?.()));
  return outcomes;
}

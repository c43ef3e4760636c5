import { ProgramBuilder } from '../graph/builder.ts';
import { programSet } from '../graph/program.ts';
import type { Backend } from './backend.ts';

/** Long enough to go the way that gradients do. NCCL takes its memory for that now, before a model does. */
const LENGTH = 2 ** 20;
/** Sums of two whole numbers up to this are exact in 16 bits too. */
const GREATEST_TERM = 127;

/** Runs one sum over every replica of every rank, whose answer is known. Each rank calls it, on a linked back end. */
export async function checkSum(backend: Backend, rank: number, ranks: number): Promise<void> {
  const { replicas = 1 } = backend;
  const builder = new ProgramBuilder();
  const [sum] = builder.sumReplicas([builder.input('terms', [LENGTH])], true);
  const replication = replicas > 1 ? { count: replicas, divided: ['terms'], joined: ['sum'], summed: [] } : undefined;
  const compiled = await backend.compile(programSet({ check: { ...builder.finish({ sum: sum! }), replication } }));

  // Each place has a term from two neighbours, so a device that is left out or counted twice shows.
  const termAt = (place: number): number => 1 + (place % GREATEST_TERM);
  const terms = new Float32Array(replicas * LENGTH).map((_, index) => {
    const [device, place] = [rank * replicas + Math.floor(index / LENGTH), index % LENGTH];
    return (place + device) % (ranks * replicas) < 2 ? termAt(place) : 0;
  });
  const sums = (await compiled.run('check', { terms }).finally(() => compiled.dispose())).sum!;
  const wrong = sums.findIndex((value, index) => value !== 2 * termAt(index % LENGTH));
  if (wrong >= 0) throw new Error(`a test sum gave ${sums[wrong]} instead of ${2 * termAt(wrong % LENGTH)}`);
}

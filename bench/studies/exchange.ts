// How much of the ranks' sum a training step hides. It runs as two ranks under test/support/two-hosts.sh, first with the
// cable as fast as the processor makes it, and then slowed until a bare sum of the gradients takes half a step.

import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { leaveSpeakingToFirstRank } from '../../node/cli/commands/in-job.ts';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { bindingFolder, installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { launchedAs } from '../../node/host/mpi/launch.ts';
import { startMpi } from '../../node/host/mpi/library.ts';
import { linkRanks } from '../../node/host/mpi/link.ts';
import { MpiRanks } from '../../node/host/mpi/ranks.ts';
import type { Backend } from '../../src/backends/backend.ts';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { trainedParameters } from '../../src/train/programs/update.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { SYNTHETIC_CLASSES, startSyntheticRun, WARM_UP_STEPS } from '../../src/train/synthetic.ts';
import { bytes } from '../../src/util/format.ts';
import { figure, markdownTable, withSpread } from '../markdown.ts';
import { passedOptions } from '../part.ts';
import { median, spreadOf } from '../statistics.ts';

const launch = launchedAs();
if (!launch) throw new Error('Start this with "npm run bench -- exchange".');
leaveSpeakingToFirstRank();
const mpi = startMpi(launch.family);
const ranks = new MpiRanks(mpi);

const { models, stepBatch = 8, stepPixels = 224, rounds } = passedOptions();
const settings = resolveSettings(
  { model: models?.[0] ?? 'resnet50', optimizer: 'sgd', batchSize: stepBatch, size: [stepPixels, stepPixels] },
  Infinity,
);
const parameters = trainedParameters(trainingSpec(settings, SYNTHETIC_CLASSES));
const gradients = new Float32Array(parameters.reduce((sum, { shape }) => sum + sizeOf(shape), 0)).fill(1e-30);

const runtime = installedRuntime();
const cores = Math.max(1, Math.floor(availableParallelism() / ranks.size));
const alone = await openTensorFlow(runtime, 'cpu', 'compiled', { cores });
const job = { ranks, members: [], world: mpi.world };
const link = (isHalf: boolean): Promise<Backend> =>
  linkRanks(job, alone, { folder: bindingFolder(runtime), triesNccl: false, isHalf });
const [whole, half] = [await link(false), await link(true)];

type Work = () => unknown;

async function steps(backend: Backend, linkedRanks: number): Promise<Work> {
  const { time } = await startSyntheticRun(backend, settings, { linkedRanks });
  await time(WARM_UP_STEPS);
  return () => time(1);
}

/** With no step beside it. */
async function sums(backend: Backend): Promise<Work> {
  const builder = new ProgramBuilder();
  const [sum] = builder.sumReplicas([builder.state('gradients', [gradients.length])], true);
  const compiled = await backend.compile(programSet({ sum: builder.finish({ first: builder.slice(sum!, 0, 1) }) }));
  await compiled.run('sum', {});
  return () => compiled.run('sum', {});
}

const WORK = {
  alone: ['A step with no exchange', await steps(alone, 1)],
  linked: ['A step of two ranks', await steps(whole, ranks.size)],
  halfLinked: ['The same with `--half-exchange`', await steps(half, ranks.size)],
  bare: ['One bare `MPI_Allreduce`', () => mpi.allReduce(gradients)],
  sum: ["The graph's sum, with no step beside it", await sums(whole)],
  halfSum: ['The same with `--half-exchange`', await sums(half)],
  host: ['The sum of the other back ends, without their copies', () => ranks.sum(gradients)],
  halfHost: ['The same with `--half-exchange`', () => ranks.sum(gradients, true)],
} satisfies Record<string, [string, Work]>;
type Name = keyof typeof WORK;
type Round = Record<Name, number>;

/** The slower rank's milliseconds. */
async function timed(name: Name): Promise<number> {
  await ranks.gather(null);
  const start = performance.now();
  await WORK[name][1]();
  return Math.max(...(await ranks.gather(performance.now() - start)));
}

async function inRounds(count: number): Promise<Round[]> {
  const all: Round[] = [];
  for (let index = 0; index < count; index++) {
    const round = {} as Round;
    for (const name of Object.keys(WORK) as Name[]) round[name] = await timed(name);
    all.push(round);
  }
  return all;
}

/** Each rank slows what leaves its own host. The bucket is small, so that an idle link saves up next to nothing. */
function slowCable(bitsPerSecond: number): void {
  const limits = ['rate', `${Math.round(bitsPerSecond)}bit`, 'burst', '128kb', 'latency', '50ms'];
  execFileSync('tc', ['qdisc', 'replace', 'dev', 'cable', 'root', 'tbf', ...limits]);
}

/** MPI's own sum often lets a slow link's two directions take turns, and then has more to hide than the link needs. */
const bareOf = ({ bare, sum }: Pick<Round, 'bare' | 'sum'>): number => Math.min(bare, sum);

/** In bits a second, for the gradients to cross in so many milliseconds. Between two ranks they cross once each way. */
const lineRate = (milliseconds: number): number => (8000 * gradients.byteLength) / milliseconds;

const fast = await inRounds(rounds);
const halfStep = median(fast.map((round) => round.alone)) / 2;
let rate = lineRate(halfStep);
slowCable(rate);
rate *= bareOf({ bare: await timed('bare'), sum: await timed('sum') }) / halfStep;
slowCable(rate);
const slow = await inRounds(2 * rounds);

const over = (all: readonly Round[], of: (round: Round) => number): string => withSpread(spreadOf(all.map(of)));
const rows = Object.entries(WORK).map(([name, [label]]) => [
  label,
  ...[fast, slow].map((all) => over(all, (round) => round[name as Name])),
]);
const hidden = over(slow, (round) => 100 * (1 - (round.linked - round.alone) / bareOf(round)));
const filled = over(slow, ({ sum }) => (100 * lineRate(sum)) / rate);
terminal.result(
  `${settings.model} at ${stepPixels} pixels, ${stepBatch} pictures a rank, and ${bytes(gradients.byteLength)} of ` +
    `gradients; two ranks of ${launch.family}, each on ${alone.device}. ${rounds} rounds on the fast link, ` +
    `and ${slow.length} on the slow.\n`,
  markdownTable([['Work', 'Fast link, ms', `At ${figure(rate / 1e9)} Gb/s, ms`], ...rows]),
  `\nOn the slow link the faster bare sum takes ${over(slow, (round) => bareOf(round) / round.alone)} of a step, ` +
    `and the step hides ${hidden}% of it. The graph's sum fills ${filled}% of the link.`,
);
mpi.finalize();

// The ranks' whole exchange of a model's gradients and statistics, against one bare MPI_Allreduce of as many bytes.

import { openBackend } from '../../node/backends/choose.ts';
import { leaveSpeakingToFirstRank } from '../../node/mpi/job.ts';
import { launchedAs } from '../../node/mpi/launch.ts';
import { startMpi } from '../../node/mpi/library.ts';
import { MpiRanks } from '../../node/mpi/ranks.ts';
import { terminal } from '../../node/terminal/terminal.ts';
import { programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { bytes } from '../../src/report/format.ts';
import { applyProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { resolveSettings } from '../../src/train/settings/recipes.ts';
import { Exchange } from '../../src/train/steps/exchange.ts';
import { markdownTable, withSpread } from '../markdown.ts';
import { passedOptions } from '../part.ts';
import { spreadOf } from '../statistics.ts';

const WARM_UP = 3;
/** They are short, so there are more than in other parts. */
const ROUNDS = 30;

const launch = launchedAs();
if (!launch) throw new Error('Start this under mpirun, with two ranks or more.');
leaveSpeakingToFirstRank();
const mpi = startMpi(launch.family);
const ranks = new MpiRanks(mpi);
const settings = resolveSettings({ model: passedOptions().models?.[0] ?? 'resnet50', optimizer: 'sgd' }, Infinity);
const spec = trainingSpec(settings, 1000);
const programs = programSet({ apply: applyProgram(spec) }, 'fp32', spec.network.tensors);
const { backend, description } = await openBackend({ backend: 'tensorflow', mode: 'compiled', device: 'auto' }, 'fp32');
const run = { spec, programs, compiled: await backend.compile(programs) };

const bare = new Float32Array(spec.network.tensors.reduce((sum, { shape }) => sum + sizeOf(shape), 0)).fill(1e-30);
const [whole, half] = [new Exchange(run, ranks), new Exchange(run, ranks, true)];
const WORK: Record<string, () => unknown> = {
  'one bare MPI_Allreduce': () => mpi.allReduce(bare),
  'the same in our messages': () => ranks.sum(bare),
  'the whole exchange': () => whole.run(),
  'with --half-exchange': () => half.run(),
};

const rounds: number[][] = [];
for (let round = 0; round < WARM_UP + ROUNDS; round++) {
  const times: number[] = [];
  for (const work of Object.values(WORK)) {
    await ranks.gather(null);
    const start = performance.now();
    await work();
    times.push(Math.max(...(await ranks.gather(performance.now() - start))));
  }
  if (round >= WARM_UP) rounds.push(times);
}

const rows = Object.keys(WORK).map((name, index) => [
  name,
  withSpread(spreadOf(rounds.map((times) => times[index]!))),
  withSpread(spreadOf(rounds.map((times) => times[index]! / times[0]!))),
]);
terminal.result(
  `${settings.model}, ${bytes(bare.byteLength)}, ${ranks.size} ranks of ${launch.family}, each on ${description}; ${ROUNDS} rounds.\n`,
  markdownTable([['Work', 'ms', 'Times the bare sum'], ...rows]),
);
mpi.finalize();

// One rank of test/backends/linked-ranks.test.ts. It links the ranks anew for each case, and rank 0 prints what all found.

import { createHash } from 'node:crypto';
import koffi from 'koffi';
import { inJob } from '../../dist/node/cli/commands/in-job.js';
import { terminal } from '../../dist/node/cli/terminal/terminal.js';
import { openTensorFlow } from '../../dist/node/host/backends/tensorflow/open.js';
import { installedRuntime } from '../../dist/node/host/backends/tensorflow/runtime.js';
import { linkRanks } from '../../dist/node/host/mpi/link.js';
import { reportingTo } from '../../dist/node/host/system/report.js';
import { ProgramBuilder } from '../../dist/src/graph/builder.js';
import { relu } from '../../dist/src/graph/expression.js';
import { nodesOfKind, programSet } from '../../dist/src/graph/program.js';
import { classifier } from '../../dist/src/models/heads.js';
import { initialValues } from '../../dist/src/models/initialise.js';
import { convNorm, convRelu } from '../../dist/src/models/layers.js';
import { DEFAULTS } from '../../dist/src/settings/settings.js';
import { gradientsProgram, stepInputs, stepProgram } from '../../dist/src/train/programs/programs.js';
import { trainingSpec } from '../../dist/src/train/run/run.js';
import { hash } from '../../dist/src/util/random.js';
import { AS_FLAGS, inWords } from '../../dist/src/util/wording.js';

const { folder, standIns = [], cases } = JSON.parse(process.argv[2]);
const [STEPS, PIECE, SIZE] = [2, 2, 4];

// Loaded first, they are taken for the libraries of the same names.
const [standIn] = standIns.map((file) => koffi.load(file));
const setFault = standIn?.func('void SetFault(const char *)');
const sumCount = standIn?.func('int SumCount(bool)');

/** Its gradients fill several buckets, and the largest several of MPI's chunks. */
function architecture(x, head) {
  const normalised = convNorm(x, ['a', 'a_norm'], { channels: 64, kernel: 3 }, relu);
  const wide = convRelu(normalised, 'b', { channels: 601, kernel: 3, stride: 2 });
  return classifier(convRelu(wide, 'c', { channels: 255, kernel: 3 }), 'fc', head);
}

/** Each call has a batch for `devices`, of which this process takes its replicas' part. */
async function train(backend, { accumulate = 1, precision = 'fp32' }, devices, rank, inStep) {
  const settings = { ...DEFAULTS, size: [SIZE, SIZE], optimizer: 'sgd', precision };
  const { replicas } = backend;
  const spec = { ...trainingSpec(settings, 5, { architecture }), replicas, linkedRanks: devices / replicas };
  const [length, first] = [PIECE * replicas, PIECE * replicas * rank];
  const step = stepProgram(spec, length, accumulate > 1);
  const set = programSet({ step, ...(accumulate > 1 && { gradients: gradientsProgram(spec, length) }) }, precision);
  const compiled = await backend.compile(set);
  const before = Object.fromEntries(spec.network.tensors.map((each) => [each.name, initialValues(each, 1)]));
  await compiled.writeState(before);
  for (let call = 0; call < STEPS * accumulate; call++) {
    const drawn = (each, below) =>
      Array.from({ length: length * each }, (_, at) => (hash(call, first * each + at) >>> 0) % below);
    const batch = {
      pixels: Uint8Array.from(drawn(3 * SIZE ** 2, 256)),
      labels: Int32Array.from(drawn(1, 5)),
      weights: new Float32Array(length).fill(1),
    };
    const inputs = stepInputs(spec, batch, { seed: 0, step: 0, rate: 0.01, count: PIECE * devices * accumulate });
    await inStep(() => compiled.run((call + 1) % accumulate ? 'gradients' : 'step', inputs));
  }
  const state = await compiled.readState(Object.keys(set.state));
  compiled.dispose();
  return { state, before, sumsInStep: nodesOfKind(step, 'sumReplicas').length };
}

/** The greatest error in what a tensor moved by, as a share of that. */
function errorOf({ state, before }, expected) {
  const distance = (a, b) => Math.sqrt(a.reduce((sum, value, at) => sum + (value - b[at]) ** 2, 0));
  return Math.max(
    ...Object.keys(before).map(
      (name) => distance(state[name], expected[name]) / distance(before[name], expected[name]),
    ),
  );
}

async function sumOf(backend, terms) {
  const builder = new ProgramBuilder();
  const [sum] = builder.sumReplicas([builder.input('terms', [terms.length])], true);
  const compiled = await backend.compile(programSet({ sum: builder.finish({ sum }) }));
  const outputs = await compiled.run('sum', { terms: Float32Array.from(terms, Number) });
  compiled.dispose();
  return Array.from(outputs.sum, String);
}

async function runCase(job, each) {
  const { rank, size } = job.ranks;
  const { replicas = 1, options, triesNccl = false, isHalf = false, patienceSeconds, fault, laterFault, terms } = each;
  const open = (count) =>
    openTensorFlow(installedRuntime(), count > 1 ? Array(count).fill('cpu') : 'cpu', 'compiled', options);
  const warnings = [];
  setFault?.((rank === 1 && fault) || '');
  const backend = await reportingTo(
    ({ text }) => warnings.push(inWords(text, AS_FLAGS)),
    async () => linkRanks(job, await open(replicas), { folder, triesNccl, isHalf, patienceSeconds }),
  );
  if (terms) return { sums: await sumOf(backend, terms[rank]) };
  if (laterFault && rank === 1) setFault(laterFault);

  const counted = [false, true].map((inHalves) => sumCount?.(inHalves));
  const trained = await train(backend, each, replicas * size, rank, (work) => job.ranks.inStep(work));
  const [sums, halfSums] = counted.map((count, inHalves) => (sumCount?.(Boolean(inHalves)) - count) / STEPS / replicas);
  const digest = createHash('sha1');
  for (const values of Object.values(trained.state)) digest.update(values);
  const alone = rank === 0 && (await train(await open(replicas * size), each, replicas * size, 0, (work) => work()));
  return {
    ...{ route: backend.route, warnings, digest: digest.digest('hex'), error: alone && errorOf(trained, alone.state) },
    ...{ sumsInStep: trained.sumsInStep, sums, halfSums, living: standIn?.func('int LivingCommunicators()')() },
  };
}

await inJob(async (job) => {
  const results = {};
  for (const [name, each] of Object.entries(cases)) results[name] = await job.ranks.gather(await runCase(job, each));
  terminal.json(results);
});

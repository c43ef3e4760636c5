import { programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { initialValues } from '../../src/models/initialise.ts';
import { hash, Random } from '../../src/random.ts';
import { stepInputs, stepProgram } from '../../src/train/programs.ts';
import { resolveSettings } from '../../src/train/recipes.ts';
import { trainingSpec } from '../../src/train/run.ts';
import { type BackendFlags, openBackend } from '../backends.ts';
import { settingsIn } from '../flags.ts';
import { bytes } from '../terminal/format.ts';
import { terminal } from '../terminal/terminal.ts';

const CLASSES = 1000;
const WARM_UP_STEPS = 2;
/** Low enough that random pictures do not drive the weights to infinity. */
const RATE = 1e-3;

export async function run(flags: BackendFlags & { steps: number; json?: boolean }): Promise<void> {
  const settings = resolveSettings(settingsIn(flags), Infinity);
  const { batchSize, seed } = settings;
  const spec = trainingSpec(settings, CLASSES);
  const programs = programSet({ step: stepProgram(spec, batchSize) });
  const { backend, description } = await openBackend(flags);
  const compiled = await backend.compile(programs);
  await compiled.writeState(
    Object.fromEntries(spec.network.tensors.map((tensor) => [tensor.name, initialValues(tensor, seed)])),
  );

  const random = new Random(hash('bench'));
  const batch = {
    pixels: new Uint8Array(batchSize * sizeOf(settings.size) * 3).map(() => random.uniform(0, 256)),
    labels: new Int32Array(batchSize).map(() => random.below(CLASSES)),
    weights: new Float32Array(batchSize).fill(1),
  };
  const steps = WARM_UP_STEPS + flags.steps;
  let start = 0;
  for (let step = 0; step < steps; step++) {
    terminal.progress(settings.model, step / steps, `step ${step + 1}/${steps}`);
    if (step === WARM_UP_STEPS) start = performance.now();
    await compiled.run('step', stepInputs(spec.optimizer, batch, { seed, step, rate: RATE }));
  }
  const imagesPerSecond = (flags.steps * batchSize * 1000) / (performance.now() - start);
  const peakMemoryBytes = process.resourceUsage().maxRSS * 1024;
  compiled.dispose();

  if (flags.json) terminal.json({ imagesPerSecond, peakMemoryBytes, backend: backend.name, device: backend.device });
  else {
    terminal.result(
      `${settings.model} at ${settings.size.join('×')}, batch ${batchSize}, ${settings.optimizer}, on ${description}`,
      `${imagesPerSecond.toFixed(1)} images/s, ${bytes(peakMemoryBytes)} of main memory at the peak`,
    );
  }
}

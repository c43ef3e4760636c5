import { createInterface } from 'node:readline';
import { resolveSettings } from '../../../src/settings/recipes.ts';
import { startSyntheticRun, WARM_UP_STEPS } from '../../../src/train/synthetic.ts';
import { UserError } from '../../../src/util/errors.ts';
import { bytes } from '../../../src/util/format.ts';
import { kebabCase, say } from '../../../src/util/wording.ts';
import { type BackendFlags, openBackend } from '../../host/backends/choose.ts';
import { report } from '../../host/system/report.ts';
import { profileTable } from '../terminal/profile.ts';
import { terminal } from '../terminal/terminal.ts';
import type { LoaderBenchFlags } from './bench-loader.ts';
import { settingsIn } from './settings.ts';

interface BenchFlags extends BackendFlags, LoaderBenchFlags {
  readonly loader?: string;
  readonly steps: number;
  readonly profile?: boolean;
  readonly forward?: boolean;
  /** For `npm run bench`, in which processes take turns: each line of standard input asks for that many steps, for compiling alone, or for the profile. */
  readonly onRequest?: boolean;
}

interface Speed {
  readonly imagesPerSecond: number;
  readonly peakMemoryBytes: number;
  readonly deviceMemoryBytes?: number;
}

export async function run(flags: BenchFlags): Promise<void> {
  if (flags.loader !== undefined) return (await import('./bench-loader.ts')).benchLoader(flags.loader, flags);
  const idle = (['root', 'index', 'workers', 'seconds', 'autoAugment'] as const).find(
    (name) => flags[name] !== undefined,
  );
  if (idle)
    throw new UserError(
      'invalid-option',
      `--${kebabCase(idle)} is for timing the loader. Add --loader DATA, or leave it out.`,
    );
  const chosen = settingsIn(flags);
  const settings = resolveSettings(chosen, Infinity);
  const { backend, description, reason } = await openBackend(flags, settings.precision);
  if (reason) terminal.note(say`On ${backend.name}: ${reason}.`);
  const { compiled, time } = await startSyntheticRun(backend, settings, {
    onProgress: report.progress,
    isForward: flags.forward,
    model: chosen.ownModel,
  });
  if (flags.profile && !compiled.profile) {
    throw new UserError(
      'invalid-option',
      "--profile times Tandem's own kernels. Use it in compiled mode, with --backend webgpu or wasm, or with tensorflow on a CPU that has AVX2 or NEON.",
    );
  }

  const speedOf = (steps: number, seconds: number): Speed => ({
    imagesPerSecond: (steps * settings.batchSize) / seconds,
    peakMemoryBytes: process.resourceUsage().maxRSS * 1024,
    deviceMemoryBytes: compiled.deviceBytes,
  });
  if (flags.onRequest) {
    for await (const line of createInterface(process.stdin)) {
      if (line === 'compile') terminal.json({});
      else if (line === 'profile') terminal.json({ kernels: await compiled.profile?.('step') });
      else {
        const { seconds, loss } = await time(Number(line));
        terminal.json({ ...speedOf(Number(line), seconds), loss, description: `Tandem on ${description}` });
      }
    }
    return compiled.dispose();
  }

  const steps = WARM_UP_STEPS + flags.steps;
  let done = 0;
  const show = (): void => terminal.progress(settings.model, ++done / steps, `step ${done}/${steps}`);
  await time(WARM_UP_STEPS, show);
  const speed = speedOf(flags.steps, (await time(flags.steps, show)).seconds);
  const kernels = flags.profile ? await compiled.profile!('step') : undefined;
  compiled.dispose();

  if (flags.json) return terminal.json({ ...speed, backend: backend.name, device: backend.device, kernels });
  const { imagesPerSecond, peakMemoryBytes, deviceMemoryBytes } = speed;
  const onDevice = deviceMemoryBytes === undefined ? '' : `, ${bytes(deviceMemoryBytes)} of buffers`;
  terminal.result(
    ...(kernels ? [...profileTable(kernels), ''] : []),
    `${settings.model} at ${settings.size.join('×')}, batch ${settings.batchSize}, ${flags.forward ? 'forward only' : settings.optimizer}, on ${description}`,
    `${imagesPerSecond.toFixed(1)} images/s, ${bytes(peakMemoryBytes)} of main memory at the peak${onDevice}`,
  );
}

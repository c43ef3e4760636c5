// The compiled WebGPU back end: plan, choose the kernels' variants, plan again with those, and make it all ready.

import type { ProgramSet } from '../../graph/program.ts';
import { UserError } from '../../util/errors.ts';
import { mapValues } from '../../util/records.ts';
import { option, say } from '../../util/wording.ts';
import { type Backend, type Compiled, type CompileOptions, requireOneReplica } from '../backend.ts';
import type { Gpu } from './device.ts';
import { Executor } from './executor.ts';
import { type Chooser, planSet } from './plan.ts';
import type { Task } from './shader.ts';
import { tune, type Variants } from './tuning.ts';

/** Keeps an adapter's timed choices between runs. The runtime supplies the storage. */
export interface TuningCache {
  read(): Promise<Variants>;
  write(variants: Variants): Promise<void>;
}

interface WebGpuOptions {
  /** Without it, nothing is timed. */
  readonly tuning?: { readonly seconds: number; readonly cache: TuningCache };
  /** For the tasks that no timing decides. By default, the variant that each ranks first. */
  readonly choose?: Chooser;
}

/** A resumed run's own choices come first, then the cache's, and only what neither has is timed. */
async function knownVariants(
  gpu: Gpu,
  set: ProgramSet,
  { tuning }: WebGpuOptions,
  { kernels, isBrief, onProgress }: CompileOptions,
): Promise<Variants> {
  const kept = kernels?.device === gpu.name ? kernels.variants : {};
  if (!tuning) return kept;
  const cached = await tuning.cache.read();
  if (isBrief) return { ...cached, ...kept };
  const open = mapValues(set.programs, (): Task[] => []);
  planSet(set, gpu, (task, program) => {
    const name = kept[task.key] ?? cached[task.key];
    if (name === undefined || !task.variants.includes(name)) open[program]!.push(task);
    return task.variants[0]!;
  });
  const timed = await tune(gpu, Object.values(open), tuning.seconds, (share) => onProgress?.('tuning kernels', share));
  if (Object.keys(timed).length > 0) await tuning.cache.write({ ...(await tuning.cache.read()), ...timed });
  return { ...cached, ...kept, ...timed };
}

async function compile(gpu: Gpu, set: ProgramSet, options: WebGpuOptions, wishes: CompileOptions): Promise<Compiled> {
  requireOneReplica(set);
  if (set.precision === 'mixed' && !gpu.hasF16) {
    throw new UserError(
      'device',
      say`${option('precision', 'mixed')} needs shader-f16, which ${gpu.name} does not offer. Use ${option('precision', 'fp32')}.`,
    );
  }
  const known = await knownVariants(gpu, set, options, wishes);
  const variants: Record<string, string> = {};
  const plan = planSet(set, gpu, (task, program) => {
    const name = known[task.key];
    variants[task.key] =
      name && task.variants.includes(name) ? name : (options.choose?.(task, program) ?? task.variants[0]!);
    return variants[task.key]!;
  });

  const executor = new Executor(gpu, set, plan, { device: gpu.name, variants });
  try {
    await executor.prepare((share) => wishes.onProgress?.('compiling kernels', share));
    return executor;
  } catch (error) {
    executor.dispose();
    throw error;
  }
}

export function openWebGpu(gpu: Gpu, options: WebGpuOptions = {}): Backend {
  return { name: 'webgpu', device: gpu.name, compile: (set, wishes = {}) => compile(gpu, set, options, wishes) };
}

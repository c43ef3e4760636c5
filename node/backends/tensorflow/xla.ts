// What XLA reads from the environment, and what its failures mean.

import { existsSync } from 'node:fs';
import { messageOf, UserError } from '../../../src/errors.ts';
import { nvidiaFolder, type Runtime } from './runtime.ts';

/** The user's own value for the flag stands, and so does a variable that names a file of flags. */
function addFlag(env: NodeJS.ProcessEnv, variable: string, flag: string, value: string): void {
  const given = env[variable]?.trim() ?? '';
  if (given.includes(flag) || /^[^-]/.test(given)) return;
  env[variable] = `${flag}=${value} ${given}`.trim();
}

/** Call it before TensorFlow loads. */
export function configureXla(runtime: Runtime, env: NodeJS.ProcessEnv = process.env): void {
  // Otherwise what XLA cannot compile runs without it, and nothing says so.
  addFlag(env, 'TF_XLA_FLAGS', '--tf_xla_enable_lazy_compilation', 'false');
  // It holds ptxas and libdevice. XLA would find it unaided, but only after any other CUDA on PATH, however old.
  const compiler = nvidiaFolder(runtime, 'cuda_nvcc');
  if (existsSync(compiler)) addFlag(env, 'XLA_FLAGS', '--xla_gpu_cuda_data_dir', JSON.stringify(compiler));
}

/** Any error but a failure to compile stays as it is. */
export function explainXlaError(error: unknown): unknown {
  const message = messageOf(error);
  if (!/cluster_\w+\/xla_compile/.test(message)) return error;
  const [reason] = message
    .replace(/^Session fail to run with error: (\d+ root error\(s\) found\.\s*)?/, '')
    .split('\n');
  return new UserError(`XLA cannot compile this model: ${reason!.replace(/\.$/, '')}. Use --no-xla.`);
}

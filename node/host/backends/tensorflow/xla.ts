// What XLA reads from the environment, and what its failures mean.

import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, UserError } from '../../../../src/util/errors.ts';
import { option, say } from '../../../../src/util/wording.ts';
import { nvidiaFolder, type Runtime } from './runtime.ts';

/** The user's own value for the flag stands, and so does a variable that names a file of flags. */
function addFlag(env: NodeJS.ProcessEnv, variable: string, flag: string, value: string): void {
  const given = env[variable]?.trim() ?? '';
  if (given.includes(flag) || /^[^-]/.test(given)) return;
  env[variable] = `${flag}=${value} ${given}`.trim();
}

const FOLDER_FLAG = '--tf_xla_persistent_cache_directory';
const OWN_FOLDER_FLAG = new RegExp(`${FOLDER_FLAG}="[^"]*tandem-xla-[-\\w]+" ?`);

/** Where TensorFlow reads and writes this process's executables. xla-cache.ts fills and empties it. */
const exchangeFolder: string = join(tmpdir(), `tandem-xla-${randomUUID()}`);

/** Undefined if TensorFlow was not told of it. */
export function xlaExchangeFolder(): string | undefined {
  return process.env.TF_XLA_FLAGS?.includes(exchangeFolder) ? exchangeFolder : undefined;
}

export function withoutExchangeFolder(flags: string): string {
  return flags.replace(OWN_FOLDER_FLAG, '');
}

/** Call it before TensorFlow loads. */
export function configureXla(runtime: Runtime, env: NodeJS.ProcessEnv = process.env): void {
  // Otherwise what XLA cannot compile runs without it, and nothing says so.
  addFlag(env, 'TF_XLA_FLAGS', '--tf_xla_enable_lazy_compilation', 'false');
  // A parent process leaves its own folder there.
  env.TF_XLA_FLAGS = withoutExchangeFolder(env.TF_XLA_FLAGS!);
  // Whoever asks for XLA's dumps wants it to compile.
  if (env.TANDEM_XLA_CACHE !== '0' && !env.XLA_FLAGS?.includes('--xla_dump_')) {
    // A cluster's name is part of TensorFlow's key, and would otherwise count all that the process has run before.
    addFlag(env, 'TF_XLA_FLAGS', '--tf_xla_deterministic_cluster_names', 'true');
    addFlag(env, 'TF_XLA_FLAGS', FOLDER_FLAG, JSON.stringify(exchangeFolder));
  }
  // It holds ptxas and libdevice. XLA would find it unaided, but only after any other CUDA on PATH, however old.
  const compiler = nvidiaFolder(runtime, 'cuda_nvcc');
  if (existsSync(compiler)) addFlag(env, 'XLA_FLAGS', '--xla_gpu_cuda_data_dir', JSON.stringify(compiler));
}

export class XlaRefusal extends UserError {
  constructor(readonly reason: string) {
    super('device', say`XLA cannot compile this model: ${reason}. Use ${option('xla', false)}.`);
  }
}

/** Any error but a failure to compile stays as it is. */
export function explainXlaError(error: unknown): unknown {
  const message = messageOf(error);
  if (!/cluster_\w+\/xla_compile/.test(message)) return error;
  const [reason] = message
    .replace(/^Session fail to run with error: (\d+ root error\(s\) found\.\s*)?/, '')
    .split('\n');
  return new XlaRefusal(reason!.replace(/\.$/, ''));
}

// The record that `tandem setup` leaves of the native runtime.

import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../../../../src/util/errors.ts';
import { tandemCache } from '../../system/cache.ts';
import { PACKAGE, PACKAGE_ROOT } from '../../system/package.ts';

export const BINDING_PACKAGE = '@tensorflow/tfjs-node-gpu';
export const BINDING_VERSION: string = PACKAGE.peerDependencies[BINDING_PACKAGE]!;
export const NATIVE_SOURCES: string = join(PACKAGE_ROOT, 'native');

const runtimeSchema = z.object({
  kind: z.enum(['cpu', 'cuda', 'linked']),
  /** The files to link against. */
  libraries: z.array(z.string()).min(1),
  headers: z.string(),
  /** A C++ library that this TensorFlow needs in place of the system's. */
  preload: z.string().optional(),
});

export type Runtime = z.infer<typeof runtimeSchema>;

export function runtimeRecord(): string {
  return join(tandemCache(), 'runtime.json');
}

/** Named after all that went into it, so that a binding is never stale. */
export function bindingFolder({ libraries }: Runtime): string {
  const hash = createHash('sha256').update(libraries.join());
  for (const name of readdirSync(NATIVE_SOURCES).sort()) hash.update(readFileSync(join(NATIVE_SOURCES, name)));
  return join(tandemCache(), `tfjs-node-gpu-${BINDING_VERSION}-${hash.digest('hex').slice(0, 12)}`);
}

/** Where pip puts one of NVIDIA's wheels, if it came with this TensorFlow. */
export function nvidiaFolder({ libraries }: Runtime, wheel: string): string {
  return join(dirname(libraries[0]!), '..', 'nvidia', wheel);
}

/** Its place beside the other cuDNN, for `nvidiaFolder`. */
export const OLDER_CUDNN = 'cudnn_older';

/** Where tfjs-node-gpu itself looks for it. */
export const BINDING_FILE: string = join('lib', 'napi-v8', 'tfjs_binding.node');

/** Null if there is no record, or it cannot be read: setting up again mends both. */
export function recordedRuntime(): Runtime | null {
  try {
    return runtimeSchema.parse(JSON.parse(readFileSync(runtimeRecord(), 'utf8')));
  } catch {
    return null;
  }
}

export function installedRuntime(): Runtime {
  const runtime = recordedRuntime();
  if (!runtime)
    throw new UserError(
      'not-set-up',
      'TensorFlow is not set up yet. Run "tandem setup", or "tandem setup --cuda" for a GPU.',
    );
  const missing = [...runtime.libraries, join(bindingFolder(runtime), BINDING_FILE)].find((file) => !existsSync(file));
  if (missing) throw new UserError('not-set-up', `The TensorFlow runtime lacks ${missing}. Run "tandem setup" again.`);
  return runtime;
}

/** The environment for a new process that will load this runtime. */
export function environmentFor({ preload }: Runtime): NodeJS.ProcessEnv {
  const { env } = process;
  return !preload || env.LD_PRELOAD?.includes(preload)
    ? env
    : { ...env, LD_PRELOAD: `${preload} ${env.LD_PRELOAD ?? ''}`.trim() };
}

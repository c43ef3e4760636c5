// Real shader compilers that need no GPU: naga, which is Firefox's, and Tint followed by RADV, for a Radeon.

import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { COMPILER } from '../../node/host/backends/tensorflow/tools.ts';
import { openDawn } from '../../node/host/backends/webgpu/dawn.ts';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import { pipelineFor } from '../../src/backends/webgpu/commands.ts';
import type { Dispatch } from '../../src/backends/webgpu/shader.ts';
import { temporaryFolder } from '../folders.ts';
import { runToEnd } from '../processes.ts';

/** Fails with naga's reason. */
export async function validateWithNaga(shaders: readonly Pick<Dispatch, 'code'>[]): Promise<void> {
  const folder = temporaryFolder();
  for (const [index, { code }] of shaders.entries()) writeFileSync(join(folder, `${index}.wgsl`), code);
  await runToEnd({ program: 'naga', args: ['--bulk-validate', ...readdirSync(folder)], cwd: folder });
}

/** In RADV's words. */
export type Statistics = Record<'VGPRs' | 'Spilled VGPRs' | 'Spilled SGPRs' | 'Scratch size', number>;

const RADV = process.env.TANDEM_BENCH_RADV ?? '/usr/share/vulkan/icd.d/radeon_icd.x86_64.json';

/** Dawn crashes on a Radeon that is not there, so its SPIR-V is taken from lavapipe. Gives each shader's statistics. */
export async function openRadv(family: string): Promise<(shaders: readonly Dispatch[]) => Promise<Statistics[]>> {
  if (!existsSync(RADV))
    throw new Error(`${RADV} is not there. Install Mesa 25's Vulkan drivers, or set TANDEM_BENCH_RADV`);
  const [program, dumps] = [join(temporaryFolder(), 'statistics'), temporaryFolder()];
  const source = join(PACKAGE_ROOT, 'bench/webgpu/radv-statistics.c');
  await runToEnd({ program: COMPILER.command[0], args: ['-x', 'c', source, '-o', program, '-l:libvulkan.so.1'] });
  Object.assign(process.env, { MESA_SPIRV_DUMP_PATH: dumps, MESA_SHADER_CACHE_DISABLE: 'true' });
  const gpu = await openDawn();
  if (typeof gpu === 'string') throw new Error(gpu);

  const files = new Map<string, string>();
  return async (shaders) => {
    for (const shader of shaders.filter(({ code }) => !files.has(code))) {
      const before = new Set(readdirSync(dumps));
      await pipelineFor(gpu, shader);
      const made = readdirSync(dumps).find((name) => !before.has(name));
      if (!made) throw new Error(`${gpu.name} left no SPIR-V. Name Mesa's lavapipe, 25 or later, in VK_ICD_FILENAMES`);
      files.set(shader.code, join(dumps, made));
    }
    const env = {
      VK_ICD_FILENAMES: RADV,
      VK_DRIVER_FILES: RADV,
      RADV_FORCE_FAMILY: family,
      MESA_SPIRV_DUMP_PATH: undefined,
    };
    const { stdout } = await runToEnd({ program, args: shaders.map(({ code }) => files.get(code)!), env });
    return stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  };
}

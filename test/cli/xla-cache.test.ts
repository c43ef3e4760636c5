// XLA on the CPU, from one process to the next. TensorFlow's own log shows whether it loaded an executable.

import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { bindingFolder, installedRuntime, runtimeRecord } from '../../node/host/backends/tensorflow/runtime.ts';
import { checkpointAt, succeeds } from '../support/command.ts';
import { newFolder } from '../support/folders.ts';
import { describeWith } from '../support/needs.ts';
import { greatestDifference } from '../support/runs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { WITHOUT_NORMS } from '../support/tiny-models.ts';

const LOGGING = { TF_CPP_MIN_LOG_LEVEL: '0', TF_CPP_VMODULE: 'device_executable_persistor=1' };
const HARDWARE = ['--xla', '--device', 'cpu', '--workers', 0];

describeWith(['tensorflow'], "XLA's executables", () => {
  const [cache, temporary] = [scratch(), scratch()];
  const kept = join(cache, 'xla');
  let [data, first] = [];

  async function run(args, variables) {
    const env = { ...LOGGING, TANDEM_CACHE: cache, TMPDIR: temporary, NODE_DISABLE_COMPILE_CACHE: '1', ...variables };
    const { stderr } = await succeeds(['train', ...args, ...WITHOUT_NORMS, ...HARDWARE], { env });
    return { stderr, loads: stderr.includes('Loading cached entry'), waits: stderr.includes('XLA is compiling') };
  }

  async function begin(steps, variables) {
    const out = newFolder();
    return { out, ...(await run([data, '--batch-size', 4, '--stop-after', steps, '--out', out], variables)) };
  }

  beforeAll(async () => {
    const binding = bindingFolder(installedRuntime());
    symlinkSync(binding, join(cache, basename(binding)));
    cpSync(runtimeRecord(), join(cache, 'runtime.json'));
    data = scratch(await shapeFiles('', 8));
    // Both at once, as ranks are.
    first = await Promise.all([begin(1), begin(2)]);
  });

  test('spare a resumed run the wait, and give the same weights', async () => {
    expect(first.some(({ waits }) => waits)).toBe(true);
    expect(readdirSync(kept)).toHaveLength(1);
    expect(await run(['--resume', first[0].out, '--stop-after', 2])).toMatchObject({ loads: true, waits: false });
    expect(greatestDifference(...first.map(({ out }) => checkpointAt(join(out, 'last.safetensors'))))).toBe(0);
    expect(readdirSync(temporary)).toEqual([]);
  });

  test('are compiled again when damaged, and replaced', async () => {
    const file = join(kept, readdirSync(kept)[0]);
    const bytes = readFileSync(file);
    bytes[bytes.length >> 1] ^= 1;
    writeFileSync(file, bytes);
    expect(await begin(1)).toMatchObject({ loads: false, waits: true });
    expect(await begin(1)).toMatchObject({ loads: true, waits: false });
  });

  test('that XLA itself cannot load are dropped, with the way out', async () => {
    const file = join(kept, readdirSync(kept)[0]);
    const [name] = deserialize(readFileSync(file)).keys();
    const bytes = serialize(new Map([[name, Buffer.from('not an executable')]]));
    writeFileSync(file, Buffer.concat([bytes, Buffer.from(Uint32Array.of(crc32(bytes, 1)).buffer)]));
    await expect(begin(1)).rejects.toThrow(/XLA cannot load what it compiled earlier.*TANDEM_XLA_CACHE=0/);
    expect(await begin(1)).toMatchObject({ loads: false, waits: true });
  });

  test("are not taken under other flags of XLA's, or when turned off", async () => {
    const others = [{ XLA_FLAGS: '--xla_cpu_enable_fast_math=true' }, { TANDEM_XLA_CACHE: '0' }];
    for (const variables of others) expect(await begin(1, variables)).toMatchObject({ loads: false, waits: true });
    expect(readdirSync(kept)).toHaveLength(2);
  });

  test('that cannot be kept cost a warning', async () => {
    rmSync(kept, { recursive: true });
    writeFileSync(kept, '');
    expect((await begin(1)).stderr).toMatch(/warning: The program that XLA compiled cannot be kept.*TANDEM_CACHE/);
  });
});

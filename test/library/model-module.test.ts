import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModelModule } from '../../node/cli/commands/model-module.ts';
import { checkpointAt, jsonOf, refuses, succeeds } from '../support/command.ts';
import { EXAMPLES } from '../support/examples.ts';
import { mpirun } from '../support/mpi.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const MODEL = EXAMPLES['my-model.js'];

test('a module is found by its path, in any case', async () => {
  const path = join(scratch({ 'My Net.mjs': MODEL.replace('my-net', 'My-Net') }), 'My Net.mjs');
  expect(await loadModelModule(path)).toMatchObject({ name: 'my-net', origin: 'own' });
});

test('a module that is missing, or has no default export, is refused', async () => {
  const folder = scratch({ 'named.mjs': 'export const model = {};' });
  await expect(loadModelModule(join(folder, 'none.js'))).rejects.toThrow(/none.js does not exist/);
  await expect(loadModelModule(join(folder, 'named.mjs'))).rejects.toThrow(/named.mjs: It has no default export/);
});

test("a fault is shown with the module's line", async () => {
  const cwd = scratch({ 'twice.mjs': MODEL.replace("'stem.norm'", "'stem.conv'") });
  await refuses(['models', 'twice.mjs'], /^error: twice.mjs:9: In the model my-net, two layers are named/, { cwd });
});

describeWith(['tensorflow', 'mpi', 'thorough'], 'a module on the command line', () => {
  test('it trains under mpirun, resumes, evaluates and is timed, and runs only when it is named', async () => {
    const marking = `import { writeFileSync } from 'node:fs'; writeFileSync(process.env.MARK ?? 'ran', '');${MODEL}`;
    const cwd = scratch({ ...(await shapeFiles('photos/', 5)), 'Models/My Net.mjs': marking });
    const model = ['--model', 'Models/My Net.mjs', '--device', 'cpu'];
    const start = ['train', 'photos', '--out', 'run', '--epochs', 1, '--stop-after', 1];
    await succeeds([...start, ...model], { cwd, launcher: mpirun(2) });

    for (const words of ['train --resume run', 'eval run photos', 'train photos --init run']) {
      await refuses(words.split(' '), /holds the model "my-net".*--model \.\/my-model\.js/, {
        cwd,
        env: { MARK: 'not' },
      });
    }
    expect(existsSync(join(cwd, 'not'))).toBe(false);

    await succeeds(['train', '--resume', 'run', ...model], { cwd });
    expect(checkpointAt(join(cwd, 'run/best.safetensors')).model).toBe('my-net');
    expect(await jsonOf(['eval', 'run', 'photos', '--all', ...model], { cwd })).toMatchObject({ count: 15 });
    expect((await succeeds(['bench', '--steps', 1, ...model], { cwd })).stdout).toMatch(/^my-net at 32×32/);
  });
});

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import sharp from 'sharp';
import { afterAll } from 'vitest';
import { drawShape } from '../../src/data/generated.ts';
import { hash, uniformAt } from '../../src/util/random.ts';

const folders = [];
afterAll(() => {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
});

/** A new folder holding these files. A path that ends in a slash is an empty folder. */
export function scratch(files = {}) {
  const root = mkdtempSync(join(tmpdir(), 'tandem test '));
  folders.push(root);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(path.endsWith('/') ? join(root, path) : dirname(join(root, path)), { recursive: true });
    if (!path.endsWith('/')) writeFileSync(join(root, path), content);
  }
  return root;
}

export function shapePng(name = 'disc', index = 0) {
  const { width, height, data } = drawShape(name, index);
  return sharp(data, { raw: { width, height, channels: 3 } })
    .png()
    .toBuffer();
}

/** Files for `scratch`: noisy images with some of three colours in them or none, and `tags.csv`, which says which. */
export async function taggedFiles(prefix, count, seed = 0) {
  const [files, lines] = [{}, ['image,tags']];
  for (let index = 0; index < count; index++) {
    const isLit = (channel) => (index >> channel) & 1;
    const data = new Uint8Array(16 * 16 * 3).map(
      (_, at) => 150 * isLit(at % 3) + 100 * uniformAt(hash(seed, index), at),
    );
    files[`${prefix}${index}.png`] = await sharp(data, { raw: { width: 16, height: 16, channels: 3 } })
      .png()
      .toBuffer();
    lines.push(`${index}.png,${['red', 'green', 'blue'].filter((_, channel) => isLit(channel)).join('|')}`);
  }
  return { ...files, [`${prefix}tags.csv`]: lines.join('\n') };
}

/** Files for `scratch`: `count` images of each shape in class folders under `prefix`. Those to score are no copies. */
export async function shapeFiles(prefix, count, names = ['cross', 'disc', 'ring']) {
  const [files, first] = [{}, /val|test|others/.test(prefix) ? 1000 : 0];
  for (const name of names) {
    for (let index = 0; index < count; index++)
      files[`${prefix}${name}/${index}.png`] = await shapePng(name, first + index);
  }
  return files;
}

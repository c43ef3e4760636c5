// Finds a browser and a WebGPU adapter for the tests.

import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT } from './paths.ts';

function findProgram(named, ...names) {
  const onPath = (process.env.PATH ?? '').split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  return (named ? [named] : onPath).find(existsSync);
}

export const findChromium = () => findProgram(process.env.CHROMIUM, 'chromium', 'chromium-browser');
export const findFirefox = () => findProgram(process.env.FIREFOX, 'firefox-esr', 'firefox');

/** Debian's command is a script, with the browser's own files in lib/chromium. */
function swiftShaderOf(chromium) {
  const folder = dirname(realpathSync(chromium));
  return [folder, join(folder, '../lib/chromium')]
    .map((place) => join(place, 'vk_swiftshader_icd.json'))
    .find(existsSync);
}

/** In a process of its own, because Dawn looks for drivers once, and a bad one may crash. */
function askDawn() {
  const script = `
    const { openDawn } = await import(${JSON.stringify(pathToFileURL(join(ROOT, 'dist/node/host/backends/webgpu/dawn.js')))});
    const gpu = await openDawn();
    console.log(JSON.stringify(typeof gpu === 'string' ? { failure: gpu } : { name: gpu.name, hasF16: gpu.hasF16 }));
    process.exit();`;
  const options = { encoding: 'utf8', timeout: 60_000 };
  const { stdout, status, signal } = spawnSync(process.execPath, ['--input-type=module', '--eval', script], options);
  return stdout ? JSON.parse(stdout) : { failure: `Dawn crashed (${signal ?? status})` };
}

/** Where Dawn has no adapter and no driver is named, this names Chromium's SwiftShader in the environment. */
export function findAdapter(chromium) {
  const adapter = askDawn();
  if (!adapter.failure || process.env.VK_ICD_FILENAMES || process.env.VK_DRIVER_FILES) return adapter;
  const driver = chromium && swiftShaderOf(chromium);
  if (!driver) return adapter;
  process.env.VK_ICD_FILENAMES = driver;
  return askDawn();
}

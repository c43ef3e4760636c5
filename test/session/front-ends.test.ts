// Each request gives the same plan, messages and result through the command, both libraries and the page.

import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runCommand } from '../../node/cli/run-command.ts';
import { train } from '../../node/library/index.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { AS_FLAGS, AS_OPTIONS, flagOf, inWords, kebabCase } from '../../src/util/wording.ts';
import { AS_LABELS } from '../../web/page/state/wording.ts';
import { visit } from '../support/browser/visit.ts';
import { capturing } from '../support/in-process.ts';
import { trainInMemory } from '../support/memory-host.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { scratch } from '../support/scratch.ts';
import { FILES, parsed, REQUESTS, statedIn } from './requests.ts';

// Batch norm over so few values magnifies rounding, so each run is compared with one of the same arithmetic:
// Chromium's fused multiply-add, which Node 20 has behind a flag, and as many threads, which set the order of sums.
if (process.version.startsWith('v20.')) setFlagsFromString('--experimental-wasm-relaxed-simd');

const folder = scratch(FILES);

/** Gives an empty folder for the run. */
function enterFolder() {
  const before = process.cwd();
  process.chdir(folder);
  onTestFinished(() => process.chdir(before));
  return scratch();
}

const lastIn = (out) => readFileSync(join(out, 'last.safetensors'));
const isSummary = (line) => line.startsWith('Data  ');

async function byCommand({ data, settings: _, ...request }, stated) {
  const out = enterFolder();
  const given = Object.entries({ ...request, ...stated, out, backend: 'wasm', workers: 0 });
  const flags = given.flatMap(([name, value]) => (value === true ? [flagOf(name)] : [flagOf(name), String(value)]));
  const { stderr } = await capturing(() => runCommand(['train', data, ...flags]));
  process.exitCode = undefined;
  const lines = stderr.trimEnd().split('\n');
  const error = /^error: (.*)/.exec(lines.at(-1))?.[1];
  const said = lines.slice(0, error ? -1 : lines.findIndex(isSummary));
  return { said: said.map((line) => line.replace(/^warning: /, '')), error, last: !error && lastIn(out) };
}

async function byNodeLibrary({ settings: _, ...request }, stated) {
  const [out, events] = [enterFolder(), []];
  try {
    for await (const event of train({ ...request, ...stated, out, backend: 'wasm', workers: 0 })) events.push(event);
    return { events, last: lastIn(out) };
  } catch ({ message, code }) {
    return { events, error: message, code };
  }
}

async function byBrowserLibrary(request, stated) {
  const { page } = await visit('', { built: 'dist/browser', hasWebGpu: false, isPrivate: true });
  const files = Object.fromEntries(
    Object.entries(FILES)
      .filter(([path]) => [request.data, request.val, request.resume, stated.init].includes(path.split('/')[0]))
      .map(([path, bytes]) => [path, Buffer.from(bytes).toString('base64')]),
  );
  await page.addScriptTag({ type: 'module', content: "import * as tandem from './index.js'; window.tandem = tandem;" });
  await page.waitForFunction('window.tandem');
  const { last, ...outcome } = await page.evaluate(
    async ([{ data, val, resume, recipe }, { init, ...settings }, files]) => {
      const fileAt = (path) =>
        path &&
        Object.defineProperty(
          new File([Uint8Array.fromBase64(files[path])], path.split('/').at(-1)),
          'webkitRelativePath',
          { value: path },
        );
      const filesIn = (name) =>
        name &&
        Object.keys(files)
          .filter((path) => path.startsWith(`${name}/`))
          .map(fileAt);
      const [events, saved] = [[], {}];
      const given = { data: filesIn(data), val: filesIn(val), resume: fileAt(resume), init: fileAt(init), recipe };
      try {
        const save = (name, blob) => Object.assign(saved, { [name]: blob });
        for await (const event of window.tandem.train({ ...given, ...settings, backend: 'wasm', save }))
          events.push(event);
        return { events, last: (await saved.last.bytes()).toBase64() };
      } catch ({ message, code }) {
        return { events, error: message, code };
      }
    },
    [request, stated, files],
  );
  return { ...outcome, last: last && Buffer.from(last, 'base64') };
}

async function byPage({ data, val, resume, recipe }, stated) {
  const typed = Object.entries({
    ...(!stated.init && { pretrained: false }),
    ...stated,
    ...(recipe && { recipe }),
    backend: 'wasm',
  });
  const { page, button, choose, download, shoot } = await visit(
    new URLSearchParams(typed.map(([name, value]) => [kebabCase(name), value])),
    { hasWebGpu: false, isPrivate: true },
  );
  const errors = page.locator('.notice.error');
  const settled = (locator) => locator.or(errors).first().waitFor();
  await choose('Choose a folder', join(folder, data));
  await page.locator('.classes').waitFor();
  if (val) {
    await choose('Choose a validation folder', join(folder, val));
    await page.getByText('Validating on').waitFor();
  }
  if (stated.init) {
    await choose('Choose the weights', join(folder, stated.init));
    await page.locator('#set-up .hint').getByText(stated.init).waitFor();
  }
  if (resume) await choose('Open checkpoint', join(folder, resume));
  if ((await errors.count()) === 0) {
    await button(resume ? 'Resume' : 'Start').click();
    // A finished run is scored at once.
    await settled(page.locator('.confusion'));
  }
  if (IS_THOROUGH) await shoot(expect.getState().currentTestName.replace(/\W+/g, '-'));
  const [error] = await errors.allTextContents();
  return {
    said: await page.locator('#train .remark').allTextContents(),
    error: error?.replace(' Reset the settings', '').replace('this run was', `${resume} was`),
    last: !error && readFileSync(await download()),
  };
}

function planIn({ training: { settings, data, progress }, classes, task }) {
  const { sources, fingerprint, train, val } = data;
  const epochs = progress.log.map(({ epoch, step, lr }) => [epoch, step, lr]);
  return { settings, classes, task, sources: sources.map((name) => basename(name)), fingerprint, train, val, epochs };
}

const lossesIn = ({ training }) => training.progress.log.flatMap(({ loss, valLoss }) => [loss, valLoss ?? 0]);
const stepsIn = (events) =>
  events.flatMap(({ type, step }) =>
    ['start', 'epoch', 'end'].includes(type) ? [type] : type === 'step' ? [step] : [],
  );

const fromMemory = new Map();

function suite(through, wording, threads = availableParallelism()) {
  for (const [name, { request, notInPage }] of Object.entries(REQUESTS)) {
    test(name, async ({ skip }) => {
      skip(through === byPage && notInPage !== undefined, notInPage);
      const key = `${name} ${threads}`;
      if (!fromMemory.has(key))
        fromMemory.set(key, (async () => trainInMemory(FILES, parsed(request), undefined, threads))());
      const expected = await fromMemory.get(key).catch((error) => ({ error, messages: [], events: [] }));
      const { events, error, code, last, ...shown } = await through(request, statedIn(request));
      const said = shown.said ?? events.flatMap(({ message }) => (message && !isSummary(message) ? [message] : []));

      expect(error).toBe(expected.error && inWords(expected.error.text, wording));
      expect(said).toEqual(expected.messages.map(({ text }) => inWords(text, wording)));
      if (events) expect([code, stepsIn(events)]).toEqual([expected.error?.code, stepsIn(expected.events)]);
      if (error) return;
      const checkpoint = decodeCheckpoint(new Uint8Array(last), 'last');
      expect(planIn(checkpoint)).toEqual(planIn(expected.last));
      expectClose(lossesIn(checkpoint), lossesIn(expected.last), { relative: 1e-6 }, 'losses');
    });
  }
}

describe('the command', () => suite(byCommand, AS_FLAGS));
describe('the Node library', () => suite(byNodeLibrary, AS_OPTIONS));
// Its page is not isolated.
describeWith(['browser'], 'the browser library', () => suite(byBrowserLibrary, AS_OPTIONS, 1));
describeWith(['browser'], 'the page', () => suite(byPage, AS_LABELS));

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import send from 'send';
import { expect, onTestFinished, test } from 'vitest';
import { visit } from '../support/browser/visit.ts';
import { EXAMPLES, exampleProject } from '../support/examples.ts';
import { describeWith } from '../support/needs.ts';

/** In place of a bundler. */
const IMPORT_MAP = `<script type="importmap">
  {"imports": {"tandem-train/browser": "./node_modules/tandem-train/dist/browser/index.js"}}
</script>`;

async function runExample(root, project) {
  const server = createServer((request, response) => send(request, request.url.split('?')[0], { root }).pipe(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { page } = await visit('', { url: `http://127.0.0.1:${server.address().port}/` });
  const failed = once(page, 'pageerror').then(([error]) => Promise.reject(error));
  await page.locator('input').setInputFiles(join(project, 'photos'));
  await Promise.race([page.getByText('The first image').waitFor(), failed]);
  expect(await page.locator('output').textContent()).toMatch(/^The first image is a (cross|disc|ring)\.$/);
  return page;
}

async function expectExactResuming(page, backend, warning) {
  const call = `import('./resuming.js').then(({ stopAndResume }) => stopAndResume('${backend}'))`;
  const { whole, resumed, warnings, refusals } = await page.evaluate(call);
  expect(whole).toHaveLength(3);
  // WebGPU has the next step queued when the loop is left.
  expect(resumed).toEqual(whole.slice(backend === 'webgpu' ? 2 : 1));
  expect(warnings).toEqual([expect.stringMatching(warning)]);
  const messages = [/holds the model "my-net"/, /holds weights alone/, /needs the option "save"/];
  expect(refusals).toEqual(messages.map((message) => expect.stringMatching(message)));
}

const unbundled = () =>
  exampleProject({
    'index.html': IMPORT_MAP + EXAMPLES['index.html'],
    'resuming.js': readFileSync(join(import.meta.dirname, 'resuming-page.js')),
  });

describeWith(['browser'], 'the library in a browser', () => {
  test("the docs' example runs on picked files, a run that is left resumes exactly, a batch is fitted, and the result is put to use", async () => {
    const project = await unbundled();
    const page = await runExample(project, project);
    await expectExactResuming(page, 'auto', /software adapter, so WebAssembly/);
    const stepsWith = (options) =>
      page.evaluate(`import('./resuming.js').then((it) => it.stepsAtLargeSize(${options}))`);
    expect([await stepsWith('{}'), await stepsWith('{ batchSize: 4 }')]).toEqual([6, 3]);

    const { scores, logged, features, files } = await page.evaluate(
      "import('./resuming.js').then((it) => it.useTrained())",
    );
    expect(scores).toEqual(logged);
    expect(features[0]).toHaveLength(16);
    expect(features).toEqual(Array(4).fill(features[0]));
    expect(files).toEqual(['model.onnx', 'model.tandem.json']);
  });
});

describeWith(['browser', 'thorough'], 'the library in a browser, thoroughly', () => {
  test('a run on WebGPU resumes exactly', async () => {
    const project = await unbundled();
    await expectExactResuming(await runExample(project, project), 'webgpu', /software adapter, so WebGPU/);
  });

  test('Vite bundles the example without a configuration', async () => {
    const root = await exampleProject();
    await (await import('vite')).build({ root, configFile: false, logLevel: 'error' });
    await runExample(join(root, 'dist'), root);
  });
});

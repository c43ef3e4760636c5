import { expect, test } from 'vitest';
import { encodeSafetensors } from '../../../src/checkpoint/safetensors.ts';
import { describeWith } from '../../support/needs.ts';
import { startServer } from './harness/server.ts';
import { useTab } from './harness/tab.ts';

const ID = 'timm/tiny.in1k';
const CONFIG = JSON.stringify({ architecture: 'resnet18', num_classes: 2, label_names: ['cat', 'dog'] });
const WEIGHTS = encodeSafetensors({
  tensors: new Map([['fc.bias', { shape: [500_000], values: new Float32Array(500_000) }]]),
  metadata: {},
});
const OPENED = { model: 'resnet18', classes: ['cat', 'dog'], tensors: ['fc.bias'] };

const HALF = WEIGHTS.subarray(0, WEIGHTS.length / 2);
const withLength = (response) => response.writeHead(200, { 'content-length': WEIGHTS.length });
const whole = (response) => withLength(response).end(WEIGHTS);

/** Redirects for the weights, as the hub does. `hub.send` answers for them. */
async function startHub(send = whole) {
  const hub = { send };
  const server = await startServer(({ url }, response) => {
    if (url === `/${ID}/resolve/main/config.json`) response.end(CONFIG);
    else if (url === `/${ID}/resolve/main/model.safetensors`) response.writeHead(302, { location: '/storage' }).end();
    else if (url === '/storage') hub.send(response);
    else response.writeHead(404).end();
  });
  return Object.assign(hub, server);
}

describeWith(['browser'], 'the hub, from a worker', () => {
  const tab = useTab();
  const open = ({ url }, options) => tab.page.evaluate((given) => worker.openHub(...given), [ID, url, options]);
  const refused = ({ url }, id = ID) => tab.page.evaluate((given) => refusal(worker.openHub(...given)), [id, url]);
  const cached = () => tab.page.evaluate(async () => (await (await caches.open('tandem-hub')).keys()).length);

  test('weights come with progress, and afterwards without the hub', async () => {
    const hub = await startHub();
    const { shares, ...opened } = await open(hub);
    expect(opened).toEqual(OPENED);
    expect([shares[0], shares.at(-1)]).toEqual([0, 1]);
    hub.stop();
    await tab.page.reload();
    expect(await open(hub)).toMatchObject(OPENED);
  });

  test('a download that is cut or stopped is not cached', async () => {
    const hub = await startHub((response) => withLength(response).write(HALF, () => response.destroy()));
    expect(await refused(hub)).toMatch(/^The download of .* broke off. Check the connection/);
    hub.send = (response) => response.write(HALF, () => response.end());
    expect(await refused(hub)).toContain(`${ID} is damaged`);
    hub.send = (response) => withLength(response).write(HALF);
    await expect(open(hub, { aborts: true })).rejects.toThrow(/abort/i);
    expect(await cached()).toBe(0);
    hub.send = whole;
    expect(await open(hub)).toMatchObject(OPENED);
  });

  test('a damaged copy in the cache is replaced', async () => {
    const hub = await startHub();
    await open(hub);
    await tab.page.evaluate(async () => {
      const cache = await caches.open('tandem-hub');
      for (const key of await cache.keys()) await cache.put(key, new Response('damaged'));
    });
    expect(await open(hub)).toMatchObject(OPENED);
    hub.stop();
    expect(await open(hub)).toMatchObject(OPENED);
  });

  test('a full or missing cache does not stop it', async () => {
    await tab.limitStorage(100_000);
    const hub = await startHub();
    expect(await open(hub)).toMatchObject(OPENED);
    expect(await cached()).toBe(0);
    await tab.page.workers()[0].evaluate(() => delete WorkerGlobalScope.prototype.caches);
    expect(await open(hub)).toMatchObject(OPENED);
  });

  test('a busy hub is asked again', async () => {
    const hub = await startHub((response) => {
      hub.send = whole;
      response.writeHead(429).end();
    });
    expect(await open(hub)).toMatchObject(OPENED);
  });

  test('failures say what to do', async () => {
    const hub = await startHub((response) =>
      response.writeHead(503, { 'retry-after': 0, 'access-control-expose-headers': '*' }).end(),
    );
    expect(await refused(hub, '../x')).toMatch(/is not a hub id/);
    expect(await refused(hub, 'timm/other')).toMatch(/has no config.json in timm\/other .* Check the name/);
    expect(await refused(hub)).toMatch(/status 503.* Try again later/);
    hub.stop();
    expect(await refused(hub)).toMatch(/cannot be reached, and .* is not in this browser's cache/);
  });
});

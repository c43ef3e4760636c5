// The session, on the host that lives in memory.

import { describe, expect, test } from 'vitest';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { plan } from '../../src/session/plan.ts';
import { run } from '../../src/session/run.ts';
import { AS_OPTIONS, inWords } from '../../src/util/wording.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import { expectSameTensors } from '../support/runs.ts';
import { FILES, parsed, REQUESTS } from './requests.ts';

const START = REQUESTS['a start'].request;
const starting = (settings, more) => parsed({ ...START, settings: { ...START.settings, ...settings }, ...more });

test.each(Object.entries(REQUESTS))('%s', async (_, { request, steps, says = [], code, because }) => {
  const outcome = await (async () => trainInMemory(FILES, parsed(request)))().catch((error) => ({
    error,
    messages: [],
    saved: {},
  }));
  expect(outcome.messages.map(({ text }) => inWords(text, AS_OPTIONS))).toEqual(
    says.map((part) => expect.stringContaining(part)),
  );
  if (code)
    expect([outcome.error, outcome.saved]).toMatchObject([{ code, message: expect.stringContaining(because) }, {}]);
  else
    expect(outcome.error ?? outcome.events.at(-1)).toMatchObject({
      type: 'end',
      isFinished: true,
      progress: { step: steps },
    });
});

describe('a plan', () => {
  test('is plain data, writes nothing, and says where each value came from', async () => {
    const host = memoryHost(FILES);
    const request = parsed({
      data: 'shapes',
      recipe: 'cifar',
      settings: { init: 'weights.safetensors', model: 'mobilenet0.25', lr: 0.5 },
    });
    const { plan: made } = await plan(request, host);
    expect(JSON.parse(JSON.stringify(made))).toEqual(made);
    expect(made).toMatchObject({ action: 'start', data: { sources: ['shapes'], train: 12, val: 3, isHeldOut: true } });
    expect(made.origins).toMatchObject({ lr: 'request', epochs: 'recipe', resizer: 'weights' });
    expect([made.origins.seed, host.saved]).toEqual([undefined, {}]);
  });

  test.each([
    [{ pretrained: true, model: 'resnet18', freeze: 'layr3' }, 'Did you mean "layer3"'],
    [{ init: 'weights.safetensors', model: undefined, freeze: 'globalpool' }, 'Did you mean "global_pool"'],
  ])('names the mistyped layer of %j before it reads the data', async (settings, message) => {
    const { error, reads } = await trainInMemory(FILES, starting(settings));
    expect([error.message, reads]).toEqual([expect.stringContaining(message), []]);
  });
});

describe('a run', () => {
  test('that pauses at every step ends as one that does not', async () => {
    const host = memoryHost(FILES);
    let halt = new AbortController();
    const pause = async () => {
      halt = new AbortController();
      return halt.signal;
    };
    const ends = [];
    for await (const event of run(await plan(starting(), host), host, { signal: halt.signal, pause })) {
      if (event.type === 'step') halt.abort();
      if (event.type === 'end') ends.push([event.progress.step, event.isFinished]);
    }
    expect(ends).toEqual([
      [1, false],
      [2, false],
      [3, false],
      [3, true],
    ]);
    expectSameTensors(decodeCheckpoint(host.saved.last, 'last'), (await trainInMemory(FILES, starting())).last);
  });

  test('that is stopped before it begins writes nothing', async () => {
    const host = memoryHost(FILES);
    const events = run(await plan(starting(), host), host, { signal: AbortSignal.abort('enough') });
    await expect(events.next()).rejects.toBe('enough');
    expect(host.saved).toEqual({});
  });
});

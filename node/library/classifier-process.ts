// Runs a classifier for `loadClassifier`. TensorFlow's calls block their thread, and it is set up once for each process.

import { keepingWarnings, type Portable } from '../../src/library/classifier.ts';
import { answerer } from '../../src/library/packaged.ts';
import type { Answer, Question } from '../../src/library/remote.ts';
import { deviceInWords } from '../../src/session/host.ts';
import { AS_OPTIONS, inWords } from '../../src/util/wording.ts';
import { type BackendFlags, openBackend } from '../host/backends/choose.ts';
import { reportingTo } from '../host/system/report.ts';
import { PICTURES } from './pictures.ts';

export interface Loading {
  readonly classifier: Portable;
  readonly hardware: BackendFlags;
}

/** Paths are relative to the caller's folder at the time. */
export type Asked = Question<string | Uint8Array, Loading> & { readonly folder: string };

export interface Reply extends Answer {
  readonly device: string;
  readonly warnings: readonly string[];
}

let device = '';

const answer = answerer(PICTURES, async ({ classifier, hardware }: Loading) => {
  const opened = await openBackend(hardware, classifier.programs.precision);
  device = inWords(deviceInWords(opened), AS_OPTIONS);
  return [opened.backend, classifier];
});

process.on('message', async (question: Asked) => {
  process.chdir(question.folder);
  const { warnings, listen } = keepingWarnings();
  process.send!({ ...(await reportingTo(listen, () => answer(question))), device, warnings } satisfies Reply);
});
// A terminal or a service manager signals the whole group, and the caller may still have requests to answer.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
process.on('disconnect', () => process.exit());

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { checkOptions } from '../../src/library/check.ts';
import { checkImages, keepingWarnings, portable } from '../../src/library/classifier.ts';
import { CLASSIFIER_OPTIONS, settingsAmong } from '../../src/library/options.ts';
import { connect, type Line } from '../../src/library/remote.ts';
import { openClassifier } from '../../src/session/weights.ts';
import { UserError } from '../../src/util/errors.ts';
import { checkBackendFlags } from '../host/backends/choose.ts';
import { replicaCount } from '../host/backends/devices.ts';
import { environmentFor, recordedRuntime } from '../host/backends/tensorflow/runtime.ts';
import { fileHost } from '../host/host.ts';
import { PACKAGE_ROOT } from '../host/system/package.ts';
import { reportingTo } from '../host/system/report.ts';
import type { Asked, Loading, Reply } from './classifier-process.ts';
import { HARDWARE_OPTIONS } from './hardware.ts';
import { PICTURES } from './pictures.ts';
import type { Classifier, ClassifierOptions } from './types.ts';

function lineToProcess(onReply: (reply: Reply) => void): Line<string | Uint8Array, Loading> {
  const runtime = recordedRuntime();
  const child = fork(join(PACKAGE_ROOT, 'dist/node/library/classifier-process.js'), {
    env: runtime ? environmentFor(runtime) : process.env,
    execArgv: [],
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const ended = once(child, 'exit').then(
    ([status, signal]) => signal ?? `status ${status}`,
    (error: Error) => error.message,
  );
  // An idle classifier lets the caller's process end.
  async function waitFor<Result>(result: Promise<Result>): Promise<Result> {
    for (const handle of [child, child.channel]) handle?.ref();
    return result.finally(() => {
      for (const handle of [child, child.channel]) handle?.unref();
    });
  }
  let fail = (_: string): void => {};
  void ended.then((reason) => fail(reason));
  return {
    async ask(question) {
      const reply = await waitFor(
        new Promise<Reply>((resolve, reject) => {
          fail = (reason) =>
            reject(new UserError('device', `The classifier's process has ended (${reason}). Load it again.`));
          child.once('message', resolve);
          child.send({ ...question, folder: process.cwd() } satisfies Asked, (error) => error && ended.then(fail));
        }),
      );
      onReply(reply);
      return reply;
    },
    end() {
      child.kill('SIGKILL');
      return waitFor(ended);
    },
  };
}

/** `checkpoint` is a file, a run's folder, or a hub id such as `timm/resnet18.a1_in1k`. */
export async function loadClassifier(checkpoint: string, options: ClassifierOptions = {}): Promise<Classifier> {
  if (typeof checkpoint !== 'string') {
    throw new UserError(
      'invalid-option',
      "loadClassifier takes the path of a checkpoint or a run's folder, or a hub id.",
    );
  }
  const given = checkOptions('loadClassifier', { ...CLASSIFIER_OPTIONS, ...HARDWARE_OPTIONS }, options);
  const hardware = { backend: given.backend, device: given.device, mode: given.mode, xla: given.xla ?? false };
  checkBackendFlags(hardware);
  const { warnings, listen } = keepingWarnings();
  const opened = await reportingTo(listen, () => openClassifier(checkpoint, settingsAmong(given), fileHost));
  const classifier = portable(opened, { replicas: replicaCount(given.device) });
  let device = '';
  const line = lineToProcess((reply) => {
    device = reply.device;
    warnings.push(...reply.warnings);
  });
  const remote = await connect(line, { classifier, hardware });
  const predict: Classifier['predict'] = async (images, more) =>
    remote.predict(checkImages('predict', images, PICTURES), more);
  return { ...remote, predict, device, warnings };
}

// Tries each way of computing in a process of its own: a process takes its GPUs once, and a broken one may crash or hang.

import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { type Device, namedGpus } from '../devices.ts';
import { crashInWords, type Probe } from './probe.ts';
import { environmentFor, type Runtime } from './runtime.ts';
import { NO_TF32 } from './tf32.ts';

export interface Way {
  readonly device: Device;
  readonly xla: boolean;
}

const MOST_MINUTES = 5;

/** The devices to test. Those of a round share no card, so they can run at once. */
export function selfTestRounds(gpuCount: number): Device[][] {
  const gpus = Array.from({ length: gpuCount }, (_, index) => index);
  if (gpuCount === 0) return [['cpu', ['cpu', 'cpu']]];
  return gpuCount === 1 ? [gpus] : [gpus, [gpus]];
}

function hangOf(device: Device): string {
  const advice = ' Where the GPUs cannot reach each other directly, NCCL_P2P_DISABLE=1 helps.';
  return `It had not finished after ${MOST_MINUTES} minutes.${namedGpus(device).length > 1 ? advice : ''}`;
}

export function tryWay(runtime: Runtime, way: Way): Promise<Probe[]> {
  const script = fileURLToPath(new URL('./self-test-process.js', import.meta.url));
  // TF32's rounding would hide a real fault of that size.
  const env = { ...environmentFor(runtime), ...NO_TF32 };
  const options = { env, timeout: MOST_MINUTES * 60_000, killSignal: 'SIGKILL', maxBuffer: Infinity } as const;
  return new Promise((resolve) => {
    execFile(process.execPath, [script, JSON.stringify({ runtime, ...way })], options, (error, stdout, stderr) => {
      // With NCCL_DEBUG, NCCL prints here too.
      const findings = (stdout.match(/\{"works":.*\}$/gm) ?? []).map((line): Probe => JSON.parse(line));
      if (!error && findings.length > 0) return resolve(findings);
      const crash = crashInWords(error?.signal ?? error?.code, stderr);
      resolve([...findings, { works: false, detail: error?.killed ? hangOf(way.device) : crash }]);
    });
  });
}

// Compares one device, with or without XLA, with the plain CPU. It prints a finding for each precision, as a line of JSON.

import { PRECISIONS } from '../../../../src/graph/program.ts';
import { runTrial, TRIAL_TOLERANCES, trialError } from '../../../../src/train/trial.ts';
import { messageOf } from '../../../../src/util/errors.ts';
import { openTensorFlow } from './open.ts';
import type { Probe } from './probe.ts';
import type { Runtime } from './runtime.ts';
import type { Way } from './self-test.ts';

function print(finding: Probe): void {
  console.log(JSON.stringify(finding));
}

const { runtime, device, xla }: Way & { runtime: Runtime } = JSON.parse(process.argv[2]!);
try {
  const backend = await openTensorFlow(runtime, device, 'compiled', { xla, stages: true, isTrial: true });
  const hasBatchNorm = backend.replicas === 1;
  const reference = await runTrial(await openTensorFlow(runtime, 'cpu'), { precision: 'fp32', hasBatchNorm });
  for (const precision of PRECISIONS) {
    if (device === 'cpu' && !xla && precision === 'fp32') continue;
    const error = trialError(await runTrial(backend, { precision, hasBatchNorm }), reference);
    const tolerance = TRIAL_TOLERANCES[precision];
    const type = precision === 'mixed' ? `mixed (${backend.half === 'bfloat16' ? 'bf16' : 'fp16'})` : precision;
    const distance = Number.isFinite(error) ? `differs by ${error.toExponential(1)}` : 'is not finite';
    print({ works: error <= tolerance, detail: `${type.padEnd(12)} ${distance} (at most ${tolerance})` });
  }
} catch (error) {
  print({ works: false, detail: messageOf(error) });
}

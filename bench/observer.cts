// Preloaded into `tandem train` by observed.ts, to note what the command does not print.

import channels = require('node:diagnostics_channel');
import fs = require('node:fs');
import threads = require('node:worker_threads');

import type { TrainEvent } from '../src/train/loop.ts' with { 'resolution-mode': 'import' };

function note(facts: object): void {
  fs.appendFileSync(process.env.TANDEM_BENCH_NOTES!, `${JSON.stringify(facts)}\n`);
}

function endAfterStep(event: TrainEvent): void {
  if (event.type !== 'step') return;
  const stepEnd = Date.now();
  note({ stepStart: stepEnd - 1000 * (event.seconds - event.waited), stepEnd });
  process.exit();
}

if (threads.isMainThread) {
  process.on('exit', () => note({ peakMemoryBytes: 1024 * process.resourceUsage().maxRSS }));
  if (process.env.TANDEM_BENCH_FIRST_STEP)
    channels.subscribe('tandem:train', (event) => endAfterStep(event as TrainEvent));
}

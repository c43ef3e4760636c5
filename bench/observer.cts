// Preloaded into `tandem train` by observed.ts, to note what the command does not print.

import fs = require('node:fs');
import threads = require('node:worker_threads');

function note(facts: object): void {
  fs.appendFileSync(process.env.TANDEM_BENCH_NOTES!, `${JSON.stringify(facts)}\n`);
}

async function endAfterFirstStep(): Promise<void> {
  const { TrainingProgress } = await import('../node/terminal/training-report.js');
  TrainingProgress.prototype.show = (event) => {
    if (event.type !== 'step') return;
    const stepEnd = Date.now();
    note({ stepStart: stepEnd - 1000 * (event.seconds - event.waited), stepEnd });
    process.exit();
  };
}

if (threads.isMainThread) {
  process.on('exit', () => note({ peakMemoryBytes: 1024 * process.resourceUsage().maxRSS }));
  // Not before the launcher has run: it must come before any ES module.
  if (process.env.TANDEM_BENCH_FIRST_STEP) setImmediate(endAfterFirstStep);
}

// How long a user waits: for the help, and for the first step of a run.

import { failuresOf, valuesOf } from '../comparison.ts';
import { markdownTable } from '../markdown.ts';
import { firstStep } from '../observed.ts';
import type { Part } from '../part.ts';
import { runToEnd, tandem } from '../processes.ts';
import { type Contender, takeTurns } from '../rounds.ts';
import { fineTuning } from '../runs.ts';
import { median } from '../statistics.ts';
import { besideCell, notesOn, valueCell, verdictCell } from '../tables.ts';

const MOST_SECONDS = { help: 0.3, firstStep: 5 };

const HELP: Contender = {
  name: '`tandem --help` has answered',
  measure: async () => ({ value: (await runToEnd(tandem('--help'))).seconds }),
};

export const STARTUP: Part = {
  title: 'Start-up',
  async run(options) {
    const { data } = fineTuning(options);
    const { models = ['resnet50'], stepBatch = 16, stepPixels = 224 } = options;
    const training = (...flags: string[]): Contender => ({
      name: `\`tandem train DATA ${flags.join(' ')}\` starts its first step`,
      async measure() {
        const shape = ['--batch-size', stepBatch, '--size', stepPixels];
        const { start, end, description } = await firstStep([data, ...flags, ...shape]);
        return { value: start, beside: end, description };
      },
    });
    const runs = models.flatMap((model) => [training('--model', model), training('--model', model, '--pretrained')]);
    const outcomes = await takeTurns('start-up', [HELP, ...runs], options.rounds);

    const rows = outcomes.map((outcome, index) => {
      const target = index === 0 ? MOST_SECONDS.help : MOST_SECONDS.firstStep;
      return { ...outcome, target, isMet: outcome.failure ? undefined : median(valuesOf(outcome)) <= target };
    });
    const table = markdownTable([
      ['Until', 'Seconds', 'Target', 'Met', 'Until that step ends'],
      ...rows.map((row, index) => [
        row.name,
        valueCell(row),
        String(row.target),
        verdictCell(row.isMet),
        index === 0 ? '' : besideCell(row),
      ]),
    ]);
    const method = `From the start of the process. Batch ${stepBatch}, ${stepPixels} px, on the device that Tandem chooses.`;
    return { paragraphs: [method, table, notesOn(outcomes, failuresOf('start-up', outcomes))], rows };
  },
};

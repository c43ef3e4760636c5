// What narrower weights cost.

import type { WeightType } from '../checkpoint/narrow.ts';
import { withRoundedWeights } from '../export/export.ts';
import type { Evaluation } from '../report/evaluation.ts';
import type { Chosen } from '../settings/settings.ts';
import { examine, openExamination } from './evaluate.ts';
import type { JobHost } from './host.ts';

/** On the validation split, or else on all of the data: the two are compared with each other, so trained images serve too. */
export async function costOfRounding(
  checkpoint: string,
  data: string,
  settings: Chosen,
  type: WeightType,
  host: JobHost,
): Promise<Record<'full' | 'narrow', Evaluation>> {
  const examination = await openExamination(checkpoint, data, { all: true, settings }, host);
  const classifier = withRoundedWeights(examination.classifier, type);
  return { full: await examine(examination, host), narrow: await examine({ ...examination, classifier }, host) };
}

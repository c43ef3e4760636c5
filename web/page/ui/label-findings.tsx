// What a multi-label model gets right and wrong.

import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { wrongLabels } from '../../../src/report/analysis.ts';
import { labelScores } from '../../../src/train/task/multi-label.ts';
import { counted, grouped, percent } from '../../../src/util/format.ts';
import { ClassTable, Gallery, type Pictured } from './galleries.tsx';

export function LabelFindings({
  verdicts,
  classes,
  thresholds,
  pictureOf,
}: Pictured & { thresholds: readonly number[] }): JSX.Element {
  const { map, f1, byClass } = useMemo(
    () =>
      labelScores(
        verdicts.map(({ tags }) => tags!),
        thresholds,
      ),
    [verdicts],
  );
  const mistakes = useMemo(() => wrongLabels(verdicts, thresholds), [verdicts]);
  const rows = byClass
    .map((scores, label) => ({ ...scores, name: classes[label]! }))
    .sort((a, b) => (a.averagePrecision ?? 2) - (b.averagePrecision ?? 2));
  const listed = (words: string, labels: readonly number[]): JSX.Element | false =>
    labels.length > 0 && <span class="hint">{`${words} ${labels.map((label) => classes[label]).join(', ')}`}</span>;
  return (
    <>
      <p>
        The mean average precision (mAP) is <strong>{percent(map)}</strong> on {counted(verdicts.length, 'image')}, and
        macro F1 {percent(f1)}. Every label is right for {percent(1 - mistakes.length / verdicts.length)} of them.
      </p>
      <h3>By class, weakest first</h3>
      <p class="hint">
        A class counts as present from its threshold on. Average precision (AP) depends on no threshold.
      </p>
      <ClassTable
        label="Scores by class"
        titles={['AP', 'Precision', 'Recall', 'Threshold', 'Images']}
        rows={rows.map(({ name, averagePrecision, precision, recall, threshold, count }) => [
          name,
          ...[averagePrecision, precision, recall].map(percent),
          threshold.toFixed(2),
          grouped(count),
        ])}
      />
      {mistakes.length > 0 && (
        <section aria-label="Most confident mistakes">
          <h3>Most confident mistakes</h3>
          <Gallery items={mistakes}>
            {({ file, missed, added }) => (
              <>
                {pictureOf(file)}
                {listed('Missed', missed)}
                {listed('Wrongly found', added)}
              </>
            )}
          </Gallery>
        </section>
      )}
    </>
  );
}

// How a model did on the validation pictures.

import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { classLabel } from '../../src/data/imagenet.ts';
import { confidentMistakes, perClass, type Verdict } from '../../src/report/analysis.ts';
import { counted, grouped, percent } from '../../src/report/format.ts';
import type { Source } from '../data/source.ts';
import type { Examination } from '../state/inspection.ts';
import { type Cell, Confusion, describeCell } from './confusion.tsx';
import { Notice } from './parts.tsx';
import { Thumbnail } from './pictures.tsx';

const MISTAKES = 12;
const MOST_PICTURES = 60;

function Gallery({
  verdicts,
  classes,
  source,
}: {
  verdicts: readonly Verdict[];
  classes: readonly string[];
  source: Source;
}): JSX.Element {
  return (
    <ul class="gallery">
      {verdicts.slice(0, MOST_PICTURES).map(({ file, label, predicted, probability }) => (
        <li key={file}>
          <Thumbnail of={{ source, file }} alt={file} />
          <span class="name">{classes[label]}</span>
          <span class="hint">
            {label === predicted ? '' : `taken for ${classes[predicted]}, `}
            {percent(probability)}
          </span>
        </li>
      ))}
    </ul>
  );
}

function PerClass({ verdicts, classes }: { verdicts: readonly Verdict[]; classes: readonly string[] }): JSX.Element {
  const rows = perClass(verdicts, classes.length)
    .map((row, label) => ({ ...row, label }))
    .sort((a, b) => (a.recall ?? 2) - (b.recall ?? 2));
  return (
    <div class="scroll">
      <table aria-label="Precision and recall">
        <thead>
          <tr>
            <th>Class</th>
            <th>Precision</th>
            <th>Recall</th>
            <th>Pictures</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ label, precision, recall, support }) => (
            <tr key={label}>
              <th>{classes[label]}</th>
              <td>{percent(precision)}</td>
              <td>{percent(recall)}</td>
              <td>{grouped(support)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Report({ run, source, verdicts, isHeldOut }: Examination): JSX.Element {
  const cell = useSignal<Cell | null>(null);
  const classes = useMemo(() => run.classes.map(classLabel), [run]);
  // Choosing a cell redraws neither.
  const table = useMemo(() => <PerClass verdicts={verdicts} classes={classes} />, [verdicts]);
  const mistakes = useMemo(() => confidentMistakes(verdicts, MISTAKES), [verdicts]);
  const right = verdicts.filter(({ label, predicted }) => label === predicted).length;
  const selected = cell.value;
  const inCell = verdicts.filter(
    ({ label, predicted }) => label === selected?.label && predicted === selected.predicted,
  );
  return (
    <>
      <p>
        <strong>{percent(right / verdicts.length)}</strong> of {counted(verdicts.length, 'picture')} are named rightly.
      </p>
      {!isHeldOut && (
        <Notice tone="warning">
          These are all of the pictures, since no validation split is known. If the model trained on some, the figures
          flatter it.
        </Notice>
      )}
      <div class={classes.length > 12 ? 'stack' : 'pair'}>
        <div>
          <h3>By class, weakest first</h3>
          <p class="hint">Precision: how often a guess of it is right. Recall: how many of it are found.</p>
          {table}
        </div>
        <div>
          <h3>Confusion matrix</h3>
          <p class="hint">Rows are the truth, columns the guess. Choose a cell to see its pictures.</p>
          <Confusion
            verdicts={verdicts}
            classes={classes}
            selected={selected}
            onSelect={(next) => (cell.value = next)}
          />
        </div>
      </div>
      {selected && (
        <section aria-label="Pictures in the cell">
          <h3>
            {describeCell(selected, classes)}: {counted(inCell.length, 'picture')}
          </h3>
          <Gallery verdicts={inCell} classes={classes} source={source} />
        </section>
      )}
      {right < verdicts.length && (
        <section aria-label="Most confident mistakes">
          <h3>Most confident mistakes</h3>
          <Gallery verdicts={mistakes} classes={classes} source={source} />
        </section>
      )}
    </>
  );
}

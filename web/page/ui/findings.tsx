// What a model gets right and wrong. The training page shows it, and so does the page of `tandem eval --report`.

import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import {
  type Cell,
  type CountedCell,
  confidentMistakes,
  confusionCells,
  frequentMistakes,
  perClass,
  verdictsIn,
  withClassesInUse,
} from '../../../src/report/analysis.ts';
import { AnswerTally, intervalInWords } from '../../../src/train/task/scores.ts';
import { counted, grouped, percent } from '../../../src/util/format.ts';
import { Confusion, describeCell, MOST_MATRIX_CLASSES } from './confusion.tsx';
import { ClassTable, Gallery, type Judged, type Pictured } from './galleries.tsx';
import { LabelFindings } from './label-findings.tsx';
import { Notice } from './parts.tsx';

/** With more, the matrix needs the page's width, and its largest cells take finding. */
const MOST_NARROW_CLASSES = 12;

function Verdicts({ verdicts, classes, pictureOf }: Pictured): JSX.Element {
  return (
    <Gallery items={verdicts}>
      {({ file, label, predicted, probability }) => (
        <>
          {pictureOf(file)}
          <span class="name">{classes[label]}</span>
          <span class="hint">
            {label === predicted ? '' : `taken for ${classes[predicted]}, `}
            {percent(probability)}
          </span>
        </>
      )}
    </Gallery>
  );
}

function PerClass({ verdicts, classes }: Judged): JSX.Element {
  const rows = perClass(verdicts, classes.length)
    .map((row, label) => ({ ...row, label }))
    .sort((a, b) => (a.recall ?? 2) - (b.recall ?? 2));
  return (
    <ClassTable
      label="Precision and recall"
      titles={['Precision', 'Recall', 'Images']}
      rows={rows.map(({ label, precision, recall, support }) => [
        classes[label]!,
        percent(precision),
        percent(recall),
        grouped(support),
      ])}
    />
  );
}

function Pairs({
  cells,
  classes,
  onSelect,
}: Pick<Judged, 'classes'> & { cells: readonly CountedCell[]; onSelect(cell: Cell): void }): JSX.Element {
  const pairs = useMemo(() => frequentMistakes(cells), [cells]);
  return (
    <div class="scroll pairs">
      <table aria-label="Most frequent mistakes">
        <thead>
          <tr>
            <th>Mistake</th>
            <th>Images</th>
          </tr>
        </thead>
        <tbody>
          {pairs.map((cell) => (
            <tr key={`${cell.label} ${cell.predicted}`}>
              <th>
                <button type="button" class="quiet" onClick={() => onSelect(cell)}>
                  {describeCell(cell, classes)}
                </button>
              </th>
              <td>{grouped(cell.count)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function InCell({ cell, verdicts, ...rest }: Pictured & { cell: Cell }): JSX.Element {
  const section = useRef<HTMLElement>(null);
  // The matrix keeps its own cursor in view. A list of mistakes may be a screen above.
  useEffect(() => {
    if (document.activeElement?.closest('.pairs')) section.current!.scrollIntoView({ block: 'nearest' });
  }, [cell]);
  const inCell = verdictsIn(cell, verdicts);
  return (
    <section ref={section} aria-label="Images in the cell">
      <h3>
        {describeCell(cell, rest.classes)}: {counted(inCell.length, 'image')}
      </h3>
      <Verdicts key={cell} verdicts={inCell} {...rest} />
    </section>
  );
}

function ClassFindings({ pictureOf, ...all }: Pictured): JSX.Element {
  const selected = useSignal<Cell | null>(null);
  const select = (cell: Cell): void => {
    selected.value = cell;
  };
  // Choosing a cell computes none of these again.
  const { verdicts, classes } = useMemo(() => withClassesInUse(all.verdicts, all.classes), [all.verdicts]);
  const table = useMemo(() => <PerClass verdicts={verdicts} classes={classes} />, [verdicts]);
  const cells = useMemo(() => confusionCells(verdicts, classes.length), [verdicts]);
  const mistakes = useMemo(() => confidentMistakes(verdicts, Infinity), [verdicts]);
  const balanced = useMemo(
    () =>
      new AnswerTally()
        .add(verdicts.map(({ label, predicted, probability }) => [label, predicted, probability]))
        .balancedAccuracy(),
    [verdicts],
  );
  const isNarrow = classes.length <= MOST_NARROW_CLASSES;
  const unused = all.classes.length - classes.length;
  const matrix = (
    <div>
      <h3>Confusion matrix</h3>
      {classes.length > MOST_MATRIX_CLASSES ? (
        <p class="hint">It is drawn for up to {grouped(MOST_MATRIX_CLASSES)} classes.</p>
      ) : (
        <Confusion cells={cells} classes={classes} selected={selected.value} onSelect={select} />
      )}
    </div>
  );
  return (
    <>
      <p>
        <strong>{percent((verdicts.length - mistakes.length) / verdicts.length)}</strong> of{' '}
        {counted(verdicts.length, 'image')} are named rightly, with a{' '}
        {intervalInWords(1 - mistakes.length / verdicts.length, verdicts.length)}.
        {balanced !== undefined && ` The classes are uneven: balanced accuracy is ${percent(balanced)}.`}
        {unused > 0 && ` Left out below: ${counted(unused, 'class', 'classes')} with no image and no guess.`}
      </p>
      <div class="pair">
        <div>
          <h3>By class, weakest first</h3>
          <p class="hint">Precision: how often a guess of it is right. Recall: how many of it are found.</p>
          {table}
        </div>
        {isNarrow && matrix}
        {!isNarrow && mistakes.length > 0 && (
          <div>
            <h3>Most frequent mistakes</h3>
            <p class="hint">Choose one to see its images.</p>
            <Pairs cells={cells} classes={classes} onSelect={select} />
          </div>
        )}
      </div>
      {!isNarrow && matrix}
      {selected.value && <InCell cell={selected.value} verdicts={verdicts} classes={classes} pictureOf={pictureOf} />}
      {mistakes.length > 0 && (
        <section aria-label="Most confident mistakes">
          <h3>Most confident mistakes</h3>
          <Verdicts verdicts={mistakes} classes={classes} pictureOf={pictureOf} />
        </section>
      )}
    </>
  );
}

export function Findings({
  isHeldOut,
  thresholds,
  ...rest
}: Pictured & { isHeldOut: boolean; thresholds?: readonly number[] }): JSX.Element {
  return (
    <>
      {!isHeldOut && (
        <Notice tone="warning">
          These images are not known to be new to the model. If it was trained on some, the figures flatter it.
        </Notice>
      )}
      {thresholds ? <LabelFindings thresholds={thresholds} {...rest} /> : <ClassFindings {...rest} />}
    </>
  );
}

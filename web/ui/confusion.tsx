import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { confusionMatrix, type Verdict } from '../../src/report/analysis.ts';

export interface Cell {
  readonly label: number;
  readonly predicted: number;
}

interface Props {
  readonly verdicts: readonly Verdict[];
  readonly classes: readonly string[];
  readonly selected: Cell | null;
  onSelect(cell: Cell): void;
}

/** With more, cells are too small for their counts. */
const MOST_ROOMY_CLASSES = 24;
const MOVES: Record<string, readonly [along: keyof Cell, by: number]> = {
  ArrowLeft: ['predicted', -1],
  ArrowRight: ['predicted', 1],
  ArrowUp: ['label', -1],
  ArrowDown: ['label', 1],
};

export function describeCell({ label, predicted }: Cell, classes: readonly string[]): string {
  return label === predicted ? `${classes[label]}, named rightly` : `${classes[label]} taken for ${classes[predicted]}`;
}

/** Only cells that hold pictures are elements, so 101 classes make hundreds of them, not ten thousand. */
export function Confusion({ verdicts, classes, selected, onSelect }: Props): JSX.Element {
  const cells = useMemo(() => {
    const matrix = confusionMatrix(verdicts, classes.length);
    return classes.flatMap((_, label) => {
      const row = [...matrix.subarray(label * classes.length, (label + 1) * classes.length)];
      const total = row.reduce((sum, count) => sum + count);
      return row.flatMap((count, predicted) => (count > 0 ? [{ label, predicted, count, share: count / total }] : []));
    });
  }, [verdicts]);
  const isSelected = ({ label, predicted }: Cell): boolean =>
    label === selected?.label && predicted === selected.predicted;

  const move = (event: KeyboardEvent, from: Cell): void => {
    const [along, by] = MOVES[event.key] ?? [];
    if (!along || !by) return;
    event.preventDefault();
    const across = along === 'label' ? 'predicted' : 'label';
    const distance = (cell: Cell): number =>
      Math.abs(cell[across] - from[across]) * classes.length + Math.abs(cell[along] - from[along]);
    const [next] = cells
      .filter((cell) => Math.sign(cell[along] - from[along]) === by)
      .sort((a, b) => distance(a) - distance(b));
    if (!next) return;
    onSelect(next);
    document.getElementById(`cell-${next.label}-${next.predicted}`)!.focus();
  };
  const isRoomy = classes.length <= MOST_ROOMY_CLASSES;
  return (
    <div class="scroll">
      <div class={isRoomy ? 'confusion roomy' : 'confusion'} style={{ '--classes': classes.length }}>
        {classes.map((name, at) => (
          <span key={`row ${at}`} class="truth" title={name} style={{ gridRow: at + 2 }}>
            {name}
          </span>
        ))}
        {classes.map((name, at) => (
          <span key={`column ${at}`} class="guess" title={name} style={{ gridColumn: at + 2 }}>
            {name}
          </span>
        ))}
        {cells.map((cell, at) => {
          const { label, predicted, count, share } = cell;
          const words = `${describeCell(cell, classes)}: ${count}`;
          return (
            <button
              key={`${label} ${predicted}`}
              id={`cell-${label}-${predicted}`}
              type="button"
              class={label === predicted ? 'right' : 'wrong'}
              style={{
                gridRow: label + 2,
                gridColumn: predicted + 2,
                '--share': `${Math.round(15 + 65 * Math.sqrt(share))}%`,
              }}
              title={words}
              aria-label={words}
              aria-pressed={isSelected(cell)}
              tabIndex={(selected ? isSelected(cell) : at === 0) ? 0 : -1}
              onClick={() => onSelect(cell)}
              onKeyDown={(event) => move(event, cell)}
            >
              {isRoomy && count}
            </button>
          );
        })}
      </div>
    </div>
  );
}

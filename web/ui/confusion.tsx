import type { CSSProperties, JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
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

type Counted = Cell & { readonly count: number; readonly share: number };

const RIGHT = [47, 127, 216];
const WRONG = [224, 122, 46];

function countedCells(matrix: Int32Array, size: number): Counted[] {
  const cells: Counted[] = [];
  for (let label = 0; label < size; label++) {
    const row = matrix.subarray(label * size, (label + 1) * size);
    const total = row.reduce((sum, count) => sum + count);
    row.forEach(
      (count, predicted) => void (count > 0 && cells.push({ label, predicted, count, share: count / total })),
    );
  }
  return cells;
}

/** The nearest cell that holds pictures, in the direction of an arrow key. */
function neighbour(cells: readonly Cell[], from: Cell, [along, by]: (typeof MOVES)[string]): Cell | undefined {
  const across = along === 'label' ? 'predicted' : 'label';
  const distance = (cell: Cell): number =>
    Math.abs(cell[across] - from[across]) * 1e4 + Math.abs(cell[along] - from[along]);
  const ahead = cells.filter((cell) => Math.sign(cell[along] - from[along]) === by);
  return ahead.reduce((best, cell) => (distance(cell) < distance(best!) ? cell : best), ahead[0]);
}

const placeOf = ({ label, predicted }: Cell): CSSProperties => ({ gridRow: label + 2, gridColumn: predicted + 2 });

function Labels({ classes, cells }: { classes: readonly string[]; cells: readonly Counted[] }): JSX.Element {
  return (
    <>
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
      {cells.map((cell) => (
        <b key={`${cell.label} ${cell.predicted}`} style={placeOf(cell)}>
          {cell.count}
        </b>
      ))}
    </>
  );
}

/** A canvas with a pixel for each cell, and one button that moves over it: 101 classes can fill thousands of cells. */
export function Confusion({ verdicts, classes, selected, onSelect }: Props): JSX.Element {
  const size = classes.length;
  const isRoomy = size <= MOST_ROOMY_CLASSES;
  const matrix = useMemo(() => confusionMatrix(verdicts, size), [verdicts]);
  const cells = useMemo(() => countedCells(matrix, size), [matrix]);
  const labels = useMemo(() => <Labels classes={classes} cells={isRoomy ? cells : []} />, [cells]);
  const [canvas, cursor] = [useRef<HTMLCanvasElement>(null), useRef<HTMLButtonElement>(null)];
  useEffect(() => {
    const image = new ImageData(size, size);
    for (const { label, predicted, share } of cells) {
      image.data.set(
        [...(label === predicted ? RIGHT : WRONG), 50 + 160 * Math.sqrt(share)],
        4 * (label * size + predicted),
      );
    }
    canvas.current!.getContext('2d')!.putImageData(image, 0, 0);
  }, [cells]);
  useEffect(() => {
    if (selected) cursor.current!.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [selected]);

  const wordsFor = (cell: Cell): string =>
    `${describeCell(cell, classes)}: ${matrix[cell.label * size + cell.predicted]}`;
  const under = ({ offsetX, offsetY }: MouseEvent): Cell => {
    const index = (offset: number): number =>
      Math.max(0, Math.min(size - 1, Math.floor((offset * size) / canvas.current!.clientWidth)));
    return { label: index(offsetY), predicted: index(offsetX) };
  };
  const at = selected ?? cells[0] ?? { label: 0, predicted: 0 };
  const move = (event: KeyboardEvent): void => {
    const direction = MOVES[event.key];
    if (!direction) return;
    event.preventDefault();
    onSelect(neighbour(cells, at, direction) ?? at);
  };
  return (
    <div class="scroll">
      <div class={isRoomy ? 'confusion roomy' : 'confusion'} style={{ '--classes': size }}>
        <canvas
          ref={canvas}
          class="cells"
          width={size}
          height={size}
          onMouseMove={(event) => Object.assign(canvas.current!, { title: wordsFor(under(event)) })}
          onClick={(event) => {
            onSelect(under(event));
            cursor.current!.focus({ preventScroll: true });
          }}
        />
        {labels}
        <button
          ref={cursor}
          type="button"
          style={placeOf(at)}
          title={wordsFor(at)}
          aria-label={`${wordsFor(at)}. Arrow keys move.`}
          aria-pressed={selected !== null}
          onClick={() => onSelect(at)}
          onKeyDown={move}
        />
      </div>
    </div>
  );
}

import { useSignal } from '@preact/signals';
import type { CSSProperties, JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import type { Cell, CountedCell } from '../../../src/report/analysis.ts';

interface Props {
  readonly cells: readonly CountedCell[];
  readonly classes: readonly string[];
  readonly selected: Cell | null;
  onSelect(cell: Cell): void;
}

/** The canvas grows with the square of this. */
export const MOST_MATRIX_CLASSES = 2000;
/** With more, the matrix is first shown whole, without names. */
const MOST_NAMED_CLASSES = 128;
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

const RIGHT = [47, 127, 216];
const WRONG = [224, 122, 46];

/** The nearest cell that holds images, in the direction of an arrow key. */
function neighbour(cells: readonly Cell[], from: Cell, [along, by]: (typeof MOVES)[string]): Cell | undefined {
  const across = along === 'label' ? 'predicted' : 'label';
  const distance = (cell: Cell): number =>
    Math.abs(cell[across] - from[across]) * 1e4 + Math.abs(cell[along] - from[along]);
  const ahead = cells.filter((cell) => Math.sign(cell[along] - from[along]) === by);
  return ahead.reduce((best, cell) => (distance(cell) < distance(best!) ? cell : best), ahead[0]);
}

/** The nearest cell that holds images: a cell of one pixel cannot be aimed at. */
function nearest(cells: readonly Cell[], to: Cell): Cell {
  const distance = ({ label, predicted }: Cell): number => (label - to.label) ** 2 + (predicted - to.predicted) ** 2;
  return cells.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best));
}

const placeOf = ({ label, predicted }: Cell): CSSProperties => ({ gridRow: label + 2, gridColumn: predicted + 2 });

function Labels({ classes, cells }: { classes: readonly string[]; cells: readonly CountedCell[] }): JSX.Element {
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
export function Confusion({ cells, classes, selected, onSelect }: Props): JSX.Element {
  const size = classes.length;
  const isRoomy = size <= MOST_ROOMY_CLASSES;
  const isWhole = useSignal(size > MOST_NAMED_CLASSES);
  const counts = useMemo(() => new Map(cells.map((cell) => [cell.label * size + cell.predicted, cell.count])), [cells]);
  const labels = useMemo(() => <Labels classes={classes} cells={isRoomy ? cells : []} />, [cells]);
  const [canvas, cursor] = [useRef<HTMLCanvasElement>(null), useRef<HTMLButtonElement>(null)];
  useEffect(() => {
    const image = new ImageData(size, size);
    // A cell of a pixel or less must be strong to be seen at all.
    const [faintest, strongest] = isWhole.value ? [130, 255] : [50, 210];
    for (const { label, predicted, share } of cells) {
      image.data.set(
        [...(label === predicted ? RIGHT : WRONG), faintest + (strongest - faintest) * Math.sqrt(share)],
        4 * (label * size + predicted),
      );
    }
    canvas.current!.getContext('2d')!.putImageData(image, 0, 0);
  }, [cells, isWhole.value]);
  useEffect(() => {
    if (selected) cursor.current!.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [selected, isWhole.value]);

  const wordsFor = (cell: Cell): string =>
    `${describeCell(cell, classes)}: ${counts.get(cell.label * size + cell.predicted) ?? 0}`;
  const under = ({ offsetX, offsetY }: MouseEvent): Cell => {
    const index = (offset: number): number =>
      Math.max(0, Math.min(size - 1, Math.floor((offset * size) / canvas.current!.clientWidth)));
    const cell = { label: index(offsetY), predicted: index(offsetX) };
    return isWhole.value ? nearest(cells, cell) : cell;
  };
  const at = selected ?? cells[0] ?? { label: 0, predicted: 0 };
  const move = (event: KeyboardEvent): void => {
    const direction = MOVES[event.key];
    if (!direction) return;
    event.preventDefault();
    onSelect(neighbour(cells, at, direction) ?? at);
  };
  return (
    <>
      <p class="hint">
        Rows are the truth, columns the guess. Choose a cell to see its images.
        {size > MOST_NAMED_CLASSES && (
          <button type="button" class="quiet" onClick={() => (isWhole.value = !isWhole.value)}>
            {isWhole.value ? 'Zoom in, with names' : 'Show it whole'}
          </button>
        )}
      </p>
      <div class={isWhole.value ? undefined : 'scroll'}>
        <div class={`confusion ${isRoomy ? 'roomy' : isWhole.value ? 'whole' : ''}`} style={{ '--classes': size }}>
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
          {!isWhole.value && labels}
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
    </>
  );
}

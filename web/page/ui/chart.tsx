import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';

export interface Line {
  readonly label: string;
  /** Lines with the same number have the same colour. */
  readonly colour: number;
  readonly isDashed: boolean;
  readonly points: readonly (readonly [epoch: number, value: number])[];
}

/** They can be told apart with any colour vision, on light and dark. */
const COLOURS = ['#2f7fd8', '#e07a2e', '#009e73', '#cc79a7', '#b5a300', '#56b4e9'];
const INK = '#848b96';
const HEIGHT = 210;
/** More would hide their line. */
const MOST_LARGE_POINTS = 40;

function wholeEpochs({ data: [epochs] }: uPlot): number[] {
  return Array.from(epochs).flatMap((epoch, at) => (Number.isInteger(epoch) ? [at] : []));
}

function optionsFor(
  lines: readonly Line[],
  width: number,
  epochs: number,
  format: (value: number) => string,
): uPlot.Options {
  const axis = { stroke: INK, grid: { stroke: `${INK}33`, width: 1 }, ticks: { show: false } };
  return {
    width,
    height: HEIGHT,
    legend: { markers: { dash: (_, series) => (lines[series - 1]?.isDashed ? 'dashed' : 'solid') } },
    cursor: { drag: { x: false } },
    scales: { x: { time: false, range: [0, epochs] }, y: { range: (_, __, most) => [0, 1.05 * (most || 1)] } },
    axes: [
      { ...axis, size: 28, incrs: [1, 2, 5, 10, 20, 50, 100, 500, 1000] },
      { ...axis, size: 44 },
    ],
    series: [
      { label: 'epoch' },
      ...lines.map(({ label, colour, isDashed }): uPlot.Series => {
        const stroke = COLOURS[colour % COLOURS.length];
        const value = (_: uPlot, y: number | null): string => (y === null ? '–' : format(y));
        return {
          label,
          stroke,
          width: 2,
          dash: isDashed ? [6, 4] : undefined,
          spanGaps: true,
          value,
          points: { fill: stroke, size: epochs > MOST_LARGE_POINTS ? 2 : 6, show: true, filter: wholeEpochs },
        };
      }),
    ],
  };
}

export function Chart({
  title,
  lines,
  epochs,
  format,
}: {
  title: string;
  lines: readonly Line[];
  epochs: number;
  format(value: number): string;
}): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const labels = JSON.stringify(lines.map(({ label }) => label));
  useEffect(() => {
    const element = frame.current!;
    const made = new uPlot(optionsFor(lines, element.clientWidth, epochs, format), undefined, element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [labels, epochs]);
  useEffect(() => {
    plot.current!.setData(uPlot.join(lines.map(({ points }) => [points.map(([x]) => x), points.map(([, y]) => y)])));
  });
  return (
    <figure class="chart">
      <figcaption>{title}</figcaption>
      <div ref={frame} />
    </figure>
  );
}

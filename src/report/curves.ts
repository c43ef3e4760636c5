// Learning curves: the chart that the page shows and that a run saves. Node imports this as `#curves`, which is bundled.

import {
  type ChartColorLegend,
  colorLegend,
  createChartScene,
  defineChart,
  dot,
  lineY,
  renderChartSvg,
  type StaticChartDefinition,
} from '@tanstack/charts';
import { scaleLinear } from '@tanstack/charts/scales/linear';
import { epochsDone, type LogRow } from '../checkpoint/progress.ts';

export const CURVES = {
  loss: { title: 'Loss', key: 'loss', scale: 1 },
  accuracy: { title: 'Top-1 accuracy, %', key: 'top1', scale: 100 },
} as const;
export type CurveKind = keyof typeof CURVES;

type Rows = readonly { readonly epoch: number; readonly loss: number | null; readonly top1: number | null }[];

/** A curve of losses and one of accuracies. */
export interface Trace {
  readonly label: string;
  readonly rows: Rows;
  /** The same for the average of the weights. */
  readonly average?: Rows;
}

export interface Point {
  readonly label: string;
  readonly epoch: number;
  readonly value: number;
}

interface Line {
  readonly label: string;
  readonly colour: string;
  readonly isDashed: boolean;
  readonly points: readonly Point[];
}

/** They can be told apart with any colour vision, on light and dark. */
const COLOURS = ['#2f7fd8', '#e07a2e', '#009e73', '#cc79a7', '#b5a300', '#56b4e9'];
/** More would hide their line. */
const MOST_DOTS = 40;

const colourAt = (at: number): string => COLOURS[at % COLOURS.length]!;

export const hasAverage = (log: readonly LogRow[]): boolean => log.some(({ emaLoss }) => emaLoss !== undefined);

export function validationTrace(label: string, log: readonly LogRow[]): Trace {
  const rows = log.map(({ epoch, valLoss, valTop1 }) => ({ epoch, loss: valLoss, top1: valTop1 }));
  const average = log.map(({ epoch, emaLoss = null, emaTop1 = null }) => ({ epoch, loss: emaLoss, top1: emaTop1 }));
  return { label, rows, ...(hasAverage(log) && { average }) };
}

export function linesOf(kind: CurveKind, traces: readonly Trace[]): Line[] {
  const { key, scale } = CURVES[kind];
  const line = (label: string, rows: Rows, at: number, isDashed: boolean): Line => {
    const points = rows.map((row) => ({ label, epoch: row.epoch, value: scale * (row[key] ?? Number.NaN) }));
    return { label, colour: colourAt(at), isDashed, points: points.filter(({ value }) => Number.isFinite(value)) };
  };
  return traces.flatMap(({ label, rows, average }, at) => [
    line(label, rows, at, false),
    ...(average ? [line(`${label}, EMA`, average, at, true)] : []),
  ]);
}

export function chartOf(
  lines: readonly Line[],
  epochs: number,
  legend?: ChartColorLegend,
): StaticChartDefinition<Point, number, number, 'dom'> {
  const most = lines.flatMap(({ points }) => points).reduce((high, { value }) => Math.max(high, value), 0);
  const x = scaleLinear().domain([0, Math.max(1, epochs)]);
  const channels = { x: 'epoch', y: 'value', z: 'label' } as const;
  return defineChart({
    marks: lines.flatMap(({ points, isDashed }) => [
      lineY(points, { ...channels, strokeWidth: 2, strokeDasharray: isDashed ? '6 5' : undefined }),
      dot(
        points.filter(({ epoch }) => Number.isInteger(epoch)),
        { ...channels, r: epochs > MOST_DOTS ? 1 : 3 },
      ),
    ]),
    scales: {
      x: {
        scale: x,
        grid: true,
        axis: { label: 'epoch', ticks: { values: x.ticks(8).filter(Number.isInteger), format: String } },
      },
      y: { scale: scaleLinear().domain([0, most || 1]), nice: true, grid: true },
    },
    color: { domain: lines.map(({ label }) => label), range: lines.map(({ colour }) => colour), legend },
  });
}

export function curveSvg(kind: CurveKind, log: readonly LogRow[], fontFamily: string): string {
  const { title } = CURVES[kind];
  const lines = linesOf(kind, [{ label: 'training', rows: log }, validationTrace('validation', log)])
    // This legend shows no dashes, so each line has its own colour.
    .map((line, at) => ({ ...line, colour: colourAt(at) }))
    .filter(({ points }) => points.length > 0);
  const chart = chartOf(lines, epochsDone({ log }), colorLegend({ label: title }));
  // Laid out smaller than it is drawn, for larger text.
  const svg = renderChartSvg(createChartScene(chart, { width: 576, height: 360 }), { ariaLabel: title });
  return `<svg width="800" height="500" viewBox="-12 -7.5 600 375" font-family="${fontFamily}"><svg width="576" height="360" overflow="visible">${svg}</svg></svg>`;
}

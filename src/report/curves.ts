// Learning curves: the chart that the page shows and that a run saves. Node imports this as `#curves`, which is bundled.

import * as charts from '@tanstack/charts';
import { scaleLinear } from '@tanstack/charts/scales/linear';
import { epochsDone, type LogRow } from '../checkpoint/progress.ts';

export const CURVES = {
  loss: { title: 'Loss', key: 'loss', scale: 1 },
  accuracy: { title: 'Top-1 accuracy, %', key: 'top1', scale: 100 },
} as const;
export type CurveKind = keyof typeof CURVES;

export type Row = { readonly epoch: number; readonly loss: number | null; readonly top1: number | null };

/** A curve of losses and one of accuracies. */
export interface Trace {
  readonly label: string;
  readonly rows: readonly Row[];
  /** The same for the average of the weights. */
  readonly average?: readonly Row[];
}

type Line = Trace & { readonly colour: string; readonly isDashed?: boolean };
type Chart = charts.StaticChartDefinition<Row, number, number, 'dom'>;

/** They can be told apart with any colour vision, on light and dark. */
const COLOURS = ['#2f7fd8', '#e07a2e', '#009e73', '#cc79a7', '#b5a300', '#56b4e9'];
/** More would hide their line. */
const MOST_DOTS = 40;
/** Of a saved line. Every epoch draws it anew, which must not take longer as the run goes on. */
const MOST_POINTS = 120;

const colourAt = (at: number): string => COLOURS[at % COLOURS.length]!;

export const hasAverage = (log: readonly LogRow[]): boolean => log.some(({ emaLoss }) => emaLoss !== undefined);

export function validationTrace(label: string, log: readonly LogRow[]): Trace {
  const rows = log.map(({ epoch, valLoss, valTop1 }) => ({ epoch, loss: valLoss, top1: valTop1 }));
  const average = log.map(({ epoch, emaLoss = null, emaTop1 = null }) => ({ epoch, loss: emaLoss, top1: emaTop1 }));
  return { label, rows, ...(hasAverage(log) && { average }) };
}

export function linesOf(traces: readonly Trace[]): Line[] {
  return traces.flatMap(({ label, rows, average }, at) => [
    { label, rows, colour: colourAt(at) },
    ...(average ? [{ label: `${label}, EMA`, rows: average, colour: colourAt(at), isDashed: true }] : []),
  ]);
}

export function chartOf(kind: CurveKind, lines: Line[], epochs: number, legend?: charts.ChartColorLegend): Chart {
  const y = (row: Row): number => CURVES[kind].scale * (row[CURVES[kind].key] ?? Number.NaN);
  const marks = lines.flatMap(({ label, rows, isDashed }) => {
    const known = rows.filter((row) => Number.isFinite(y(row)));
    const dotted = known.filter(({ epoch }) => Number.isInteger(epoch)).slice(epochs > MOST_DOTS ? -1 : 0);
    const channels = { x: 'epoch', y, z: () => label } as const;
    const strokeDasharray = isDashed ? '6 5' : undefined;
    return [charts.lineY(known, { ...channels, strokeDasharray }), charts.dot(dotted, { ...channels, r: 3 })];
  });
  const most = lines.flatMap(({ rows }) => rows.map(y).filter(Number.isFinite)).reduce((a, b) => Math.max(a, b), 0);
  const x = scaleLinear().domain([0, epochs || 1]);
  const ticks = { values: x.ticks(8).filter(Number.isInteger), format: String };
  return charts.defineChart({
    marks: [...marks, charts.crosshair({ y: false })],
    focus: 'group-x',
    maxFocusDistance: Number.POSITIVE_INFINITY,
    // It would take an element for each point, which slows a long run's page.
    focusRing: false,
    scales: {
      x: { scale: x, grid: true, axis: { label: 'epoch', ticks } },
      y: { scale: scaleLinear().domain([0, most || 1]), nice: true, grid: true, axis: { ticks: { count: 5 } } },
    },
    color: { domain: lines.map(({ label }) => label), range: lines.map(({ colour }) => colour), legend },
  });
}

/** The first and last rows, and the lowest and highest of each stretch between, so that a spike still shows. */
function thinned(rows: readonly Row[], key: 'loss' | 'top1'): readonly Row[] {
  const known = rows.filter((row) => Number.isFinite(row[key]));
  if (known.length <= MOST_POINTS) return known;
  const length = Math.ceil((2 * known.length) / MOST_POINTS);
  const kept = new Set([known[0], known.at(-1)]);
  for (let start = 0; start < known.length; start += length) {
    const stretch = known.slice(start, start + length).sort((a, b) => a[key]! - b[key]!);
    kept.add(stretch[0]).add(stretch.at(-1));
  }
  return known.filter((row) => kept.has(row));
}

export function curveSvg(kind: CurveKind, log: readonly LogRow[], fontFamily: string): string {
  const { title, key } = CURVES[kind];
  const lines = linesOf([{ label: 'training', rows: log }, validationTrace('validation', log)])
    // This legend shows no dashes, so each line has its own colour.
    .map((line, at) => ({ ...line, rows: thinned(line.rows, key), colour: colourAt(at) }))
    .filter(({ rows }) => rows.length > 0);
  const chart = chartOf(kind, lines, epochsDone({ log }), charts.colorLegend({ label: title }));
  // Laid out smaller than it is drawn, for larger text.
  const svg = charts.renderChartSvg(charts.createChartScene(chart, { width: 576, height: 360 }), { ariaLabel: title });
  return `<svg width="800" height="500" font-family="${fontFamily}"><svg x="2%" y="2%" width="96%" height="96%">${svg}</svg></svg>`;
}

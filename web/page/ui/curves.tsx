import type { JSX } from 'preact';
import { bestRow, keptScores, type LogRow } from '../../../src/checkpoint/progress.ts';
import { decimal, duration, percent } from '../../../src/util/format.ts';
import { Chart, type Line } from './chart.tsx';

type Rows = readonly { readonly epoch: number; readonly loss: number | null; readonly top1: number | null }[];

/** A curve of losses and one of accuracies. */
interface Trace {
  readonly label: string;
  readonly rows: Rows;
  /** The same for the average of the weights. */
  readonly average?: Rows;
}

const hasAverage = (log: readonly LogRow[]): boolean => log.some(({ emaLoss }) => emaLoss !== undefined);

export function validationTrace(label: string, log: readonly LogRow[]): Trace {
  const rows = log.map(({ epoch, valLoss, valTop1 }) => ({ epoch, loss: valLoss, top1: valTop1 }));
  const average = log.map(({ epoch, emaLoss = null, emaTop1 = null }) => ({ epoch, loss: emaLoss, top1: emaTop1 }));
  return { label, rows, ...(hasAverage(log) && { average }) };
}

export function Curves({ traces, epochs }: { traces: readonly Trace[]; epochs: number }): JSX.Element {
  const lines = (key: 'loss' | 'top1', scale: number): Line[] => {
    const pointsOf = (rows: Rows): Line['points'] =>
      rows.flatMap((row) => (row[key] === null ? [] : [[row.epoch, scale * row[key]] as const]));
    return traces.flatMap(({ label, rows, average }, colour) => [
      { label, colour, isDashed: false, points: pointsOf(rows) },
      ...(average ? [{ label: `${label}, EMA`, colour, isDashed: true, points: pointsOf(average) }] : []),
    ]);
  };
  return (
    <div class="pair">
      <Chart title="Loss" lines={lines('loss', 1)} epochs={epochs} format={decimal} />
      <Chart
        title="Top-1 accuracy, %"
        lines={lines('top1', 100)}
        epochs={epochs}
        format={(value) => value.toFixed(1)}
      />
    </div>
  );
}

type Columns = Record<string, (row: LogRow) => string>;

const SCORES: Columns = {
  Loss: (row) => decimal(row.loss),
  'Top-1': (row) => percent(row.top1),
  'Validation loss': (row) => decimal(row.valLoss),
  'Validation top-1': (row) => percent(row.valTop1),
};
const AVERAGE_SCORES: Columns = {
  'EMA loss': (row) => decimal(row.emaLoss ?? null),
  'EMA top-1': (row) => percent(row.emaTop1 ?? null),
};

export function EpochTable({ log }: { log: readonly LogRow[] }): JSX.Element {
  const best = bestRow(log);
  const columns: Columns = { ...SCORES, ...(hasAverage(log) && AVERAGE_SCORES), Time: (row) => duration(row.seconds) };
  return (
    <details>
      <summary>Figures by epoch</summary>
      <div class="scroll">
        <table aria-label="Epochs">
          <thead>
            <tr>
              <th>Epoch</th>
              {Object.keys(columns).map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {log.map((row) => (
              <tr key={row.epoch}>
                <th>
                  {row.epoch}
                  {row === best && (keptScores(row).isAverage ? ' (best, EMA)' : ' (best)')}
                </th>
                {Object.entries(columns).map(([title, cell]) => (
                  <td key={title}>{cell(row)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </details>
  );
}

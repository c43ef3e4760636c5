import type { JSX } from 'preact';
import { decimal, duration, percent } from '../../src/report/format.ts';
import { bestRow, type LogRow } from '../../src/train/progress.ts';
import { Chart, type Line } from './chart.tsx';

/** A curve of losses and one of accuracies. */
export interface Trace {
  readonly label: string;
  readonly rows: readonly { readonly epoch: number; readonly loss: number | null; readonly top1: number | null }[];
}

export function validationTrace(label: string, log: readonly LogRow[]): Trace {
  return { label, rows: log.map(({ epoch, valLoss, valTop1 }) => ({ epoch, loss: valLoss, top1: valTop1 })) };
}

export function Curves({ traces, epochs }: { traces: readonly Trace[]; epochs: number }): JSX.Element {
  const lines = (key: 'loss' | 'top1', scale: number): Line[] =>
    traces.map(({ label, rows }) => ({
      label,
      points: rows.flatMap((row) => (row[key] === null ? [] : [[row.epoch, scale * row[key]] as const])),
    }));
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

const COLUMNS: Record<string, (row: LogRow) => string> = {
  Loss: (row) => decimal(row.loss),
  'Top-1': (row) => percent(row.top1),
  'Validation loss': (row) => decimal(row.valLoss),
  'Validation top-1': (row) => percent(row.valTop1),
  Time: (row) => duration(row.seconds),
};

export function EpochTable({ log }: { log: readonly LogRow[] }): JSX.Element {
  const best = bestRow(log);
  return (
    <details>
      <summary>Figures by epoch</summary>
      <div class="scroll">
        <table aria-label="Epochs">
          <thead>
            <tr>
              <th>Epoch</th>
              {Object.keys(COLUMNS).map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {log.map((row) => (
              <tr key={row.epoch}>
                <th>
                  {row.epoch}
                  {row === best && ' (best)'}
                </th>
                {Object.entries(COLUMNS).map(([title, cell]) => (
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

import type { JSX } from 'preact';
import { bestRow, keptScores, type LogRow } from '../../../src/checkpoint/progress.ts';
import { hasAverage } from '../../../src/report/curves.ts';
import { epochName } from '../../../src/report/run-summary.ts';
import { decimal, duration, percent } from '../../../src/util/format.ts';
import { Chart, type CurvesProps } from './chart.tsx';
import { Scroll } from './parts.tsx';

export function Curves(props: CurvesProps): JSX.Element {
  return (
    <div class="pair">
      <Chart kind="loss" {...props} />
      <Chart kind="accuracy" {...props} />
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
const LABEL_SCORES: Columns = {
  'Validation mAP': (row) => percent(row.valMap ?? null),
  'Validation F1': (row) => percent(row.valF1 ?? null),
};
const AVERAGE_SCORES: Columns = {
  'EMA loss': (row) => decimal(row.emaLoss ?? null),
  'EMA top-1': (row) => percent(row.emaTop1 ?? null),
};

export function EpochTable({ log }: { log: readonly LogRow[] }): JSX.Element {
  const best = bestRow(log);
  const columns: Columns = {
    ...SCORES,
    ...(best?.valMap !== undefined && LABEL_SCORES),
    ...(hasAverage(log) && AVERAGE_SCORES),
    Time: (row) => duration(row.seconds),
  };
  return (
    <details>
      <summary>Figures by epoch</summary>
      <Scroll label="Epochs">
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
                  {epochName(row)}
                  {row === best && (keptScores(row).isAverage ? ' (best, EMA)' : ' (best)')}
                </th>
                {Object.entries(columns).map(([title, cell]) => (
                  <td key={title}>{cell(row)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroll>
    </details>
  );
}

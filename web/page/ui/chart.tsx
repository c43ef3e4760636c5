import { type ChartHost, type ChartPoint, mountChart } from '@tanstack/charts';
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { CURVES, type CurveKind, chartOf, linesOf, type Row, type Trace } from '../../../src/report/curves.ts';
import { decimal } from '../../../src/util/format.ts';

export type CurvesProps = { readonly traces: readonly Trace[]; readonly epochs: number };

const HEIGHT = 230;

export function Chart({ kind, traces, epochs }: CurvesProps & { kind: CurveKind }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const host = useRef<ChartHost<Row, number, number>>(null);
  const [hidden, setHidden] = useState<Readonly<Record<string, boolean>>>({});
  const [focused, setFocused] = useState<readonly ChartPoint<Row, number, number>[]>([]);
  const lines = linesOf(traces);
  useEffect(() => {
    const shown = lines.filter(({ label }) => !hidden[label]);
    const definition = chartOf(kind, shown, epochs);
    const options = { definition, height: HEIGHT, ariaLabel: CURVES[kind].title, onFocusGroupChange: setFocused };
    if (host.current) host.current.update(options);
    else host.current = mountChart(frame.current!, options);
  }, [traces, epochs, hidden]);
  useEffect(() => () => host.current?.destroy(), []);
  const toggle = (label: string): void => setHidden({ ...hidden, [label]: !hidden[label] });
  const focusedValue = (label: string): string => {
    const value = focused.find(({ group }) => group === label)?.yValue;
    return value === undefined ? '–' : kind === 'loss' ? decimal(value) : value.toFixed(1);
  };
  return (
    <figure class="chart">
      <figcaption>{CURVES[kind].title}</figcaption>
      <div ref={frame} style={{ height: HEIGHT }} />
      <div class="chart-legend row centred">
        <span>epoch: {focused[0] ? Number(focused[0].xValue.toFixed(2)) : '–'}</span>
        {lines.map(({ label, colour, isDashed }) => (
          <button key={label} type="button" aria-pressed={!hidden[label]} onClick={() => toggle(label)}>
            <i style={{ borderTop: `2px ${isDashed ? 'dashed' : 'solid'} ${colour}` }} /> {label}: {focusedValue(label)}
          </button>
        ))}
      </div>
    </figure>
  );
}

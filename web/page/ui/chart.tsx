import { useSignal } from '@preact/signals';
import { type ChartHost, type ChartHostOptions, mountChart } from '@tanstack/charts';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { CURVES, type CurveKind, chartOf, linesOf, type Point, type Trace } from '../../../src/report/curves.ts';
import { decimal } from '../../../src/util/format.ts';

const HEIGHT = 230;

export function Chart({
  kind,
  traces,
  epochs,
}: {
  kind: CurveKind;
  traces: readonly Trace[];
  epochs: number;
}): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const host = useRef<ChartHost<Point, number, number>>(null);
  const hidden = useSignal<Readonly<Record<string, boolean>>>({});
  const focused = useSignal<readonly Point[]>([]);
  const { title } = CURVES[kind];
  const lines = linesOf(kind, traces);
  useEffect(() => {
    const shown = lines.filter(({ label }) => !hidden.value[label]);
    const options: ChartHostOptions<Point, number, number> = {
      definition: { ...chartOf(shown, epochs), focus: 'group-x', maxFocusDistance: Number.POSITIVE_INFINITY },
      height: HEIGHT,
      ariaLabel: title,
      onFocusGroupChange(points) {
        focused.value = points.map(({ datum }) => datum);
      },
    };
    if (host.current) host.current.update(options);
    else host.current = mountChart(frame.current!, options);
  }, [traces, epochs, hidden.value]);
  useEffect(() => () => host.current?.destroy(), []);
  const valueAt = (line: string): string => {
    const value = focused.value.find(({ label }) => label === line)?.value;
    return value === undefined ? '–' : kind === 'loss' ? decimal(value) : value.toFixed(1);
  };
  return (
    <figure class="chart">
      <figcaption>{title}</figcaption>
      <div ref={frame} />
      <div class="chart-legend">
        <span>epoch: {focused.value[0] ? Number(focused.value[0].epoch.toFixed(2)) : '–'}</span>
        {lines.map(({ label, colour, isDashed }) => (
          <button
            key={label}
            type="button"
            aria-pressed={!hidden.value[label]}
            onClick={() => {
              hidden.value = { ...hidden.value, [label]: !hidden.value[label] };
            }}
          >
            <i style={{ borderTop: `2px ${isDashed ? 'dashed' : 'solid'} ${colour}` }} />
            {label}: {valueAt(label)}
          </button>
        ))}
      </div>
    </figure>
  );
}

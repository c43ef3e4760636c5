// A run's learning curves, as SVG.

import { LineChart } from 'echarts/charts';
import { GridComponent, LegendComponent, TitleComponent } from 'echarts/components';
import { init, use } from 'echarts/core';
import { SVGRenderer } from 'echarts/renderers';
import { epochsDone, type LogRow } from '../checkpoint/progress.ts';

use([LineChart, GridComponent, LegendComponent, TitleComponent, SVGRenderer]);

const COLOURS = { training: '#0072b2', validation: '#d55e00', EMA: '#009e73' };
const CURVES = {
  loss: { title: 'Loss', training: 'loss', validation: 'valLoss', EMA: 'emaLoss', scale: 1 },
  accuracy: { title: 'Top-1 accuracy (%)', training: 'top1', validation: 'valTop1', EMA: 'emaTop1', scale: 100 },
} as const;

export function curveSvg(kind: keyof typeof CURVES, log: readonly LogRow[], fontFamily: string): string {
  const curve = CURVES[kind];
  const series = (['training', 'validation', 'EMA'] as const).map((name) => ({
    name: name === 'EMA' ? 'validation, EMA' : name,
    color: COLOURS[name],
    type: 'line',
    symbol: 'circle',
    symbolSize: log.length > 40 ? 2 : 7,
    data: log.flatMap((row) => {
      const value = row[curve[name]] ?? null;
      return value === null ? [] : [[row.epoch, value * curve.scale]];
    }),
  }));
  const chart = init(null, null, { renderer: 'svg', ssr: true, width: 800, height: 500 });
  chart.setOption({
    animation: false,
    backgroundColor: '#fff',
    textStyle: { fontFamily },
    title: { text: curve.title, left: 56, top: 14, textStyle: { fontFamily } },
    legend: { right: 40, top: 18, itemGap: 28 },
    grid: { left: 60, right: 30, top: 60, bottom: 56 },
    xAxis: {
      type: 'value',
      name: 'epoch',
      nameLocation: 'middle',
      nameGap: 30,
      min: 1,
      max: Math.max(2, epochsDone({ log })),
      minInterval: 1,
    },
    yAxis: { type: 'value', min: 0 },
    series: series.filter(({ data }) => data.length > 0),
  });
  const svg = chart.renderToSVGString();
  chart.dispose();
  return svg;
}

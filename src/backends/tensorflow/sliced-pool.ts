// A max pool as element-wise work on strided slices, which XLA fuses with its neighbours. Its own gradient for a pool is
// a scatter, with four int32 indices for each value.

import { mapAxes, type Shape, slide, type Window } from '../../graph/shape.ts';
import { attribute, type GraphWriter } from './graph-def.ts';
import { planPadding } from './padding.ts';

export interface MaxPoolLowering {
  forward(x: string): string;
  gradient(dy: string, x: string, y: string): string;
}

/** Row by row. */
function placesIn(rows: number, columns: number): [row: number, column: number][] {
  return Array.from({ length: rows * columns }, (_, index) => [Math.floor(index / columns), index % columns]);
}

export function slicedMaxPool(graph: GraphWriter, input: Shape, window: Window): MaxPoolLowering {
  const { kernel, stride, padding } = window;
  const { batch, height, width, channels } = mapAxes(slide(input, window));
  const select = (condition: string, a: string, b: string): string => graph.float('SelectV2', [condition, a, b]);

  /** Each window's greatest value, and the first tap that has it. XLA works out only once what both directions share. */
  function search(x: string): { best: string; winner: string } {
    const padded = planPadding(graph, input, window, [], -Infinity).pad(x);
    const [first, ...others] = placesIn(...kernel).map(([row, column]) => {
      const end = [batch, row + (height - 1) * stride[0] + 1, column + (width - 1) * stride[1] + 1, channels];
      const range = [[0, row, column, 0], end, [1, ...stride, 1]].map((each) => graph.integers(each));
      return graph.float('StridedSlice', [padded, ...range], { Index: attribute.type('int32') });
    });
    return others.reduce(
      ({ best, winner }, value, index) => ({
        best: graph.float('Maximum', [best, value]),
        winner: select(graph.float('Greater', [value, best]), graph.number(index + 1), winner),
      }),
      { best: first!, winner: graph.float('ZerosLike', [first!]) },
    );
  }

  /** The padded input is cut into cells of one stride. A window covers `reach` cells along each axis. */
  function gradient(dy: string, x: string): string {
    const { winner } = search(x);
    const reach = [0, 1].map((axis) => Math.ceil(kernel[axis]! / stride[axis]!)) as [number, number];
    const [rows, columns] = [height, width].map((windows, axis) =>
      Math.max(windows + reach[axis]! - 1, Math.ceil((padding[2 * axis]! + input[1 + axis]!) / stride[axis]!)),
    ) as [number, number];
    const parts = placesIn(...reach).map(([down, across]) => {
      const amounts = [0, 0, down, rows - height - down, across, columns - width - across, 0, 0];
      const byCell = (map: string): string =>
        graph.reshape(graph.float('Pad', [map, graph.constant('int32', amounts, [4, 2])]), [
          batch,
          rows,
          1,
          columns,
          1,
          channels,
        ]);
      const taps = placesIn(...stride).map(([row, column]) => {
        const [tapRow, tapColumn] = [down * stride[0] + row, across * stride[1] + column];
        return tapRow < kernel[0] && tapColumn < kernel[1] ? tapRow * kernel[1] + tapColumn : -1;
      });
      const own = graph.cast(graph.constant('float32', taps, [stride[0], 1, stride[1], 1]), 'float32', graph.floatType);
      return select(graph.float('Equal', [byCell(winner), own]), byCell(dy), graph.number(0));
    });
    const sum = parts.reduce((a, b) => graph.float('AddV2', [a, b]));
    const whole = graph.reshape(sum, [batch, rows * stride[0], columns * stride[1], channels]);
    return graph.slice(whole, [0, padding[0], padding[2], 0], input);
  }

  return { forward: (x) => search(x).best, gradient };
}

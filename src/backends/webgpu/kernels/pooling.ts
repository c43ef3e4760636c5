// Pooling. A thread takes one quad of one pixel. Gradients gather from the windows over a pixel, and never scatter.

import { formatShape, mapAxes, sizeOf, type Window } from '../../../graph/shape.ts';
import { type Dispatch, digitsOf, lanesAt, Shader, type Target } from '../shader.ts';
import { createTensor, quadsIn, type Tensor } from '../tensor.ts';

/** Loads from a map at the visited pixel. */
type Load = (tensor: Tensor) => string;

interface Pool {
  readonly what: string;
  readonly window: Window;
  /** A pixel of y visits its window in x; a pixel of x visits the pixels of y whose windows hold it. */
  readonly direction: 'forward' | 'backward';
  readonly visited: Tensor;
  /** It declares `result`. */
  readonly start: string;
  /** It sees `tap`, the place in the window. */
  visit(load: Load): string;
}

function visitWindows(target: Target, { what, window, direction, visited, start, visit }: Pool, y: Tensor): Dispatch {
  const { kernel, stride, padding } = window;
  const { batch, height, width, channels } = mapAxes(y.shape);
  const [, rows, columns] = visited.shape;
  const shader = new Shader(target);
  const lanes = lanesAt('channel', channels);
  const loop = (axis: 0 | 1): string => {
    const [own, tap, other] = axis === 0 ? ['row', 'tapRow', 'atRow'] : ['column', 'tapColumn', 'atColumn'];
    const [step, before] = [stride[axis], padding[2 * axis]];
    return direction === 'forward'
      ? `for (var ${tap} = 0u; ${tap} < ${kernel[axis]}; ${tap}++) {
          let ${other} = ${own} * ${step} + ${tap} - ${before};`
      : `for (var ${tap} = (${own} + ${before}) % ${step}; ${tap} < ${kernel[axis]}; ${tap} += ${step}) {
          let ${other} = (${own} + ${before} - ${tap}) / ${step};`;
  };
  const digits = { sample: batch, row: height, column: width, quad: quadsIn(channels) };
  const body = `${digitsOf('item', digits)}
    let channel = 4 * quad;
    ${start}
    ${loop(0)}
      ${loop(1)}
        if (atRow < ${rows} && atColumn < ${columns}) {
          let at = ((sample * ${rows} + atRow) * ${columns} + atColumn) * ${channels} + channel;
          let tap = vec4f(f32(tapRow * ${kernel[1]} + tapColumn));
          ${visit((tensor) => shader.loadQuad(tensor, 'at', lanes))}
        }
      }
    }
    ${shader.storeQuad(y, `item / ${digits.quad} * ${channels} + channel`, 'result', lanes)}`;
  const label = `${what} ${kernel.join('×')} ${formatShape(y.shape)}`;
  return shader.launchEach(label, sizeOf(Object.values(digits)), body);
}

/** Gives the greatest value, or else the tap that first has it. A NaN wins, so that it shows in the loss. */
function findGreatest(target: Target, window: Window, x: Tensor, wanted: 'value' | 'tap', y: Tensor): Dispatch {
  const pool = {
    what: wanted === 'value' ? 'max pool' : 'max pool winners',
    window,
    direction: 'forward',
    visited: x,
    start: 'var result = vec4f();\nvar best = vec4f();\nvar isFirst = true;',
    visit: (load: Load) => `let value = ${load(x)};
      let wins = vec4(isFirst) | (value > best) | ((bitcast<vec4u>(value) << vec4u(1)) > vec4u(0xff000000));
      best = select(best, value, wins);
      result = select(result, ${wanted}, wins);
      isFirst = false;`,
  } as const;
  return visitWindows(target, pool, y);
}

export function maxPool(target: Target, window: Window, x: Tensor, y: Tensor): Dispatch {
  return findGreatest(target, window, x, 'value', y);
}

export function maxPoolGradient(target: Target, window: Window, dy: Tensor, x: Tensor, dx: Tensor): Dispatch[] {
  const winners = createTensor(dy.shape);
  const pool = {
    what: 'max pool gradient',
    window,
    direction: 'backward',
    visited: dy,
    start: 'var result = vec4f();',
    visit: (load: Load) => `result += select(vec4f(), ${load(dy)}, ${load(winners)} == tap);`,
  } as const;
  return [findGreatest(target, window, x, 'tap', winners), visitWindows(target, pool, dx)];
}

/** Backward, `from` is dy and `to` is dx. */
export function averagePool(
  target: Target,
  window: Window,
  direction: Pool['direction'],
  from: Tensor,
  to: Tensor,
): Dispatch {
  const what = direction === 'forward' ? 'average pool' : 'average pool gradient';
  const visit = (load: Load): string => `result += ${load(from)} / ${sizeOf(window.kernel)};`;
  return visitWindows(target, { what, window, direction, visited: from, start: 'var result = vec4f();', visit }, to);
}

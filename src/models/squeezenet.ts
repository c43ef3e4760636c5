// Iandola et al., "SqueezeNet", with torchvision's names.

import { globalPool } from './heads.ts';
import type { Layer } from './layer.ts';
import { CEIL_POOL, concat, convRelu, dropout, maxPool } from './layers.ts';
import type { Architecture, Model } from './model.ts';

function fire(x: Layer, name: string, channels: number): Layer {
  const squeezed = convRelu(x, `${name}.squeeze`, { channels, kernel: 1 });
  const expand = (kernel: number): Layer =>
    convRelu(squeezed, `${name}.expand${kernel}x${kernel}`, { channels: 4 * channels, kernel });
  return concat([expand(1), expand(3)]);
}

/** Each stage is a pool, then fire modules that squeeze to these widths. */
export function squeezeNet(
  stem: { readonly channels: number; readonly kernel: number },
  stages: readonly (readonly number[])[],
): Architecture {
  return (input, head) => {
    let x = convRelu(input, 'features.0', { ...stem, stride: 2, padding: 0 });
    let count = 2;
    for (const widths of stages) {
      x = maxPool(x, `features.${count++}`, CEIL_POOL);
      for (const width of widths) x = fire(x, `features.${count++}`, width);
    }
    const classes = { channels: head.classes, kernel: 1, role: 'matrix' } as const;
    return globalPool(convRelu(dropout(x, head.dropout), 'classifier.1', classes));
  };
}

export const SQUEEZENETS: readonly Model[] = Object.entries({
  'squeezenet1.0': squeezeNet({ channels: 96, kernel: 7 }, [[16, 16, 32], [32, 48, 48, 64], [64]]),
  'squeezenet1.1': squeezeNet({ channels: 64, kernel: 3 }, [
    [16, 16],
    [32, 32],
    [48, 48, 64, 64],
  ]),
}).map(([name, architecture]) => ({
  name,
  origin: 'Gluon',
  architecture,
  size: 224,
  defaults: { dropout: 0.5 },
  nearest: 'mobilenetv2_100',
}));

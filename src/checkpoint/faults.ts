import { formatShape, type Shape, sameShape } from '../graph/shape.ts';
import { listSome } from '../util/errors.ts';

/** A phrase for each kind of fault that `found` has: missing, extra and misshapen tensors. `wanted` has files' shapes. */
export function tensorFaults(
  found: ReadonlyMap<string, { readonly shape: Shape }>,
  wanted: readonly { readonly name: string; readonly shape: Shape }[],
  isSpare: (name: string) => boolean,
): string[] {
  const names = new Set(wanted.map(({ name }) => name));
  const faults = {
    missing: [...names].filter((name) => !found.has(name)),
    extra: [...found.keys()].filter((name) => !names.has(name) && !isSpare(name)),
    misshapen: wanted.flatMap(({ name, shape }) => {
      const actual = found.get(name)?.shape ?? shape;
      return sameShape(actual, shape) ? [] : [`${name} is ${formatShape(actual)}, not ${formatShape(shape)}`];
    }),
  };
  return Object.entries(faults).flatMap(([kind, items]) =>
    items.length > 0 ? [`${kind}: ${listSome(items, 3)}`] : [],
  );
}

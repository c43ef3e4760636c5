// Images that must stay on one side of a split: copies, and those of one group.

import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';
import type { Dataset } from '../dataset.ts';
import type { Samples } from '../samples.ts';
import { repeatedIn } from './identity.ts';

function patternOf(group: string): RegExp {
  try {
    return new RegExp(group);
  } catch {
    throw new UserError(
      'invalid-option',
      say`${option('group')} ${group} is neither a column nor a regular expression.`,
    );
  }
}

/** Undefined without the option `group`. A pattern gives its first parenthesis, or else all, of its last match in the path. */
export function groupsOf(samples: Samples, { groups, options }: Dataset): string[] | undefined {
  const group = options?.group;
  if (group === undefined) return undefined;
  const pattern = groups ? undefined : new RegExp(patternOf(group), 'g');
  return Array.from(samples, ({ file }) => {
    const match = pattern && [...file.matchAll(pattern)].at(-1);
    const found = groups ? groups.get(file) : (match?.[1] ?? match?.[0]);
    if (found) return found;
    throw new UserError(
      'invalid-data',
      say`${option('group')} ${group} gives no group for ${file}. Name a column of the data's table that is filled in for every image, or a regular expression that matches every path, such as patient\\d+.`,
    );
  });
}

export class DisjointSets {
  private readonly parents: Uint32Array;

  constructor(count: number) {
    this.parents = new Uint32Array(count);
    for (let place = 0; place < count; place++) this.parents[place] = place;
  }

  rootOf(start: number): number {
    const { parents } = this;
    let place = start;
    for (; parents[place] !== place; place = parents[place]!) parents[place] = parents[parents[place]!]!;
    return place;
  }

  join(place: number, other: number): void {
    this.parents[this.rootOf(place)] = this.rootOf(other);
  }

  roots(): Uint32Array {
    return this.parents.map((_, place) => this.rootOf(place));
  }
}

/**
 * For each image, the place of one that stands for all which it is tied to, directly or not, by any of these keys.
 * `pairs` are places that are tied besides.
 */
export function tiedBy(
  ids: Float64Array,
  groups?: readonly string[],
  pairs: readonly (readonly [number, number])[] = [],
): Uint32Array {
  const sets = new DisjointSets(ids.length);
  const first = new Map<number | string, number>();
  const tie = (key: number | string, place: number): void => {
    if (first.has(key)) sets.join(place, first.get(key)!);
    else first.set(key, place);
  };
  const copies = repeatedIn(ids);
  if (copies.size > 0)
    for (let place = 0; place < ids.length; place++) if (copies.has(ids[place]!)) tie(ids[place]!, place);
  groups?.forEach(tie);
  for (const pair of pairs) sets.join(...pair);
  return sets.roots();
}

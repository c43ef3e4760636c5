// A run's holdout.txt: the images by their paths from the data's folder, one to a line.

import type { Samples } from '../samples.ts';

export const HOLD_OUT_FILE = 'holdout.txt';

/** A line names the sample whose path ends with it. Of several such, it names the shortest path. */
export function placesListed(text: string, samples: Samples): Set<number> {
  const lines = text.split(/\r?\n/).map((line) =>
    line
      .trim()
      .normalize()
      .replace(/^(\.\.?\/)+/, ''),
  );
  const found = new Map(lines.map((line) => [line, { length: Infinity, places: [] as number[] }]));
  for (let place = 0; place < samples.length; place++) {
    const path = `/${samples.at(place).file.normalize()}`;
    for (let slash = 0; slash >= 0; slash = path.indexOf('/', slash + 1)) {
      const match = found.get(path.slice(slash + 1));
      if (!match || path.length > match.length) continue;
      if (path.length < match.length) Object.assign(match, { length: path.length, places: [] });
      match.places.push(place);
    }
  }
  return new Set([...found.values()].flatMap(({ places }) => places));
}

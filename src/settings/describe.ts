// A row of the table in words: its default, and when it has no effect.

import type { Text } from '../util/wording.ts';
import { NONE, option, say, separated } from '../util/wording.ts';
import type { Conditions, Row } from './row.ts';
import type { Group, Settings } from './settings.ts';
import { ROWS } from './settings.ts';

export function defaultInWords({ default: usual, fromWeights, byOptimizer = {}, defaultInWords: words }: Row): string {
  if (words) return words;
  const others = Object.entries(byOptimizer).map(([optimizer, value]) => `; ${optimizer} ${value}`);
  if (others.length === 0 && (usual === null || usual === false)) return '';
  return `${usual ?? NONE}${fromWeights === undefined ? '' : `, or ${fromWeights} from weights`}${others.join('')}`;
}

export function conditionsInWords(conditions: Conditions): Text {
  const each = Object.entries(conditions).flatMap(([name, values]): Text[] =>
    values === true ? [option(name)] : values.map((value, at) => (at === 0 ? option(name, value) : value)),
  );
  return separated(each, ' or ');
}

function holding(conditions: Conditions, settings: Settings): Conditions {
  const held = Object.entries(conditions).flatMap(([name, values]) => {
    const [value, usual] = [settings[name as keyof Settings], ROWS[name as keyof Settings].default];
    if (values === true) return value === usual ? [] : [[name, true]];
    return values.includes(String(value)) ? [[name, [value]]] : [];
  });
  return Object.fromEntries(held);
}

/** Why the other settings leave this one without effect, if they do. */
export function whyIdle(name: keyof Settings, settings: Settings): Text | undefined {
  const { needs, unless = {} } = ROWS[name];
  const hindrances = holding(unless, settings);
  if (Object.keys(hindrances).length > 0) return say`with ${conditionsInWords(hindrances)}`;
  if (needs && Object.keys(holding(needs, settings)).length === 0) return say`without ${conditionsInWords(needs)}`;
  return undefined;
}

export function titleOf(group: Group): string {
  return group[0]!.toUpperCase() + group.slice(1);
}

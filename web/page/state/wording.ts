// The page names a setting by its field's label.

import type { Wording } from '../../../src/util/wording.ts';
import { kebabCase, typedValue } from '../../../src/util/wording.ts';

const LABELS: Readonly<Record<string, string>> = {
  pretrained: 'pretrained weights',
  init: 'first weights from a file',
  freeze: 'freezing',
  backend: 'device',
};

export function labelOf(name: string): string {
  return kebabCase(name).replaceAll('-', ' ');
}

export const AS_LABELS: Wording = {
  frontEnd: 'page',
  option({ option: name, value = true }) {
    const label = LABELS[name] ?? labelOf(name);
    return value === true ? label : `${label} = ${typedValue(value)}`;
  },
};

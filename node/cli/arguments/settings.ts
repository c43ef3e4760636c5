// The flag of each setting.

import { type Command, Option } from 'commander';
import { defaultInWords, titleOf } from '../../../src/settings/describe.ts';
import type { Row } from '../../../src/settings/row.ts';
import type { Group, Settings } from '../../../src/settings/settings.ts';
import { GROUPS, namesIn, ROWS } from '../../../src/settings/settings.ts';
import { AS_FLAGS, flagOf, inWords } from '../../../src/util/wording.ts';

/** No flag has a default of commander's, which would override the recipe. */
export function addSettingFlag(command: Command, name: keyof Settings): void {
  const row: Row = ROWS[name];
  const [flag, usual] = [flagOf(name), defaultInWords(row)];
  command.option(`${flag} ${row.argument}`.trim(), `${inWords(row.help, AS_FLAGS)}${usual && ` (default: ${usual})`}`);
  if (row.default === false) command.addOption(new Option(flagOf(`no-${name}`)).hideHelp());
}

export function addSettingFlags(command: Command, takes = (_name: string, _group: Group): boolean => true): Command {
  for (const group of GROUPS) {
    command.optionsGroup(`${titleOf(group)}:`);
    for (const name of namesIn(group)) if (takes(name, group)) addSettingFlag(command, name);
  }
  return command;
}

import { readRecipe } from '../../../src/session/choose.ts';
import { NAMED_RECIPES } from '../../../src/settings/recipes.ts';
import { fileHost } from '../../host/host.ts';
import { toJson } from '../../host/system/files.ts';
import { terminal } from '../terminal/terminal.ts';

export async function run(name: string | undefined, { json }: { readonly json?: boolean }): Promise<void> {
  if (name !== undefined) return terminal.result(toJson(await readRecipe(name, fileHost)).trimEnd());
  const rows = NAMED_RECIPES.map(({ recipe: _, ...row }) => row);
  if (json) return terminal.json(rows);
  const width = Math.max(...rows.map((row) => row.name.length));
  terminal.result(...rows.map((row) => `${row.name.padEnd(width)}  ${row.summary}`));
  terminal.note('\nTo print one, as a file that --recipe takes: tandem recipes NAME');
}

import { buildNetwork, countParameters } from '../../src/models/network.ts';
import { MODELS } from '../../src/models/registry.ts';
import { grouped } from '../../src/report/format.ts';
import { table } from '../terminal/table.ts';
import { terminal } from '../terminal/terminal.ts';

export function run(flags: { json?: boolean }): void {
  const rows = MODELS.map((model) => {
    const { tensors } = buildNetwork(model, [model.size, model.size], { classes: 1000, dropout: 0 });
    return { ...model, parameters: countParameters(tensors) };
  });
  if (flags.json) {
    terminal.json(rows.map(({ name, parameters, size }) => ({ name, parameters, size })));
    return;
  }
  const cells = rows.map(({ name, parameters, size, pretrained }) => [
    name,
    grouped(parameters),
    String(size),
    pretrained ?? '-',
  ]);
  terminal.result(...table([['model', 'parameters', 'size', '--pretrained'], ...cells]));
}

import { summarise, toDot, totalFlops } from '../../../src/models/describe.ts';
import type { Model } from '../../../src/models/model.ts';
import { buildNetwork, countParameters, type Network } from '../../../src/models/network.ts';
import { findModel, MODELS } from '../../../src/models/registry.ts';
import { UserError } from '../../../src/util/errors.ts';
import { grouped } from '../../../src/util/format.ts';
import { table } from '../terminal/table.ts';
import { terminal } from '../terminal/terminal.ts';
import { settingsIn } from './settings.ts';

interface ModelsFlags {
  readonly size?: string;
  readonly classes: number;
  readonly dot?: boolean;
  readonly json?: boolean;
}

function networkOf(model: Model, flags: ModelsFlags): Network {
  const { size = [model.size, model.size] } = settingsIn(flags);
  return buildNetwork(model, size, { classes: flags.classes, dropout: model.defaults?.dropout ?? 0 });
}

const inBillions = (flops: number): string => (flops / 1e9).toFixed(2);

function list(flags: ModelsFlags): void {
  const rows = MODELS.map((model) => {
    const network = networkOf(model, flags);
    return { ...model, parameters: countParameters(network.tensors), flops: totalFlops(summarise(network)) };
  });
  if (flags.json) {
    terminal.json(rows.map(({ name, parameters, size }) => ({ name, parameters, size })));
    return;
  }
  const cells = rows.map((row) => [
    row.name,
    row.origin,
    row.pretrained ?? '-',
    String(row.size),
    grouped(row.parameters),
    inBillions(row.flops),
  ]);
  terminal.result(...table([['model', 'as in', '--pretrained', 'size', 'parameters', 'GFLOPs'], ...cells], 3));
}

function show(model: Model, flags: ModelsFlags): void {
  const network = networkOf(model, flags);
  const layers = summarise(network);
  const [parameters, flops] = [countParameters(network.tensors), totalFlops(layers)];
  if (flags.dot) terminal.result(toDot(model.name, network).trimEnd());
  else if (flags.json) terminal.json({ name: model.name, size: network.size, parameters, flops, layers });
  else {
    const count = (value: number): string => (value > 0 ? grouped(value) : '');
    const cells = layers.map((layer) => [
      layer.name,
      layer.kind + (layer.isAuxiliary ? ' (auxiliary)' : ''),
      layer.shape.join('×'),
      count(layer.parameters),
      count(layer.flops),
    ]);
    terminal.result(
      ...table([['layer', 'kind', 'output', 'parameters', 'FLOPs'], ...cells], 2).map((line) => line.trimEnd()),
      '',
      `${model.name} at ${network.size.join('×')} with ${grouped(flags.classes)} classes: ` +
        `${grouped(parameters)} parameters, ${inBillions(flops)} GFLOPs to classify an image.`,
      'FLOPs are those of convolutions, linear layers and attention, with a multiply-add as two.',
    );
  }
}

export function run(name: string | undefined, flags: ModelsFlags): void {
  if (name !== undefined) show(findModel(name, settingsIn(flags).ownModel), flags);
  else if (!flags.dot && flags.size === undefined) list(flags);
  else
    throw new UserError(
      'invalid-option',
      `Name a model, as in: tandem models resnet18 ${flags.dot ? '--dot' : '--size 160'}`,
    );
}

// The flags that several commands share.

import { type Command, InvalidArgumentError } from 'commander';
import type { Device } from '../../host/backends/devices.ts';
import { MOST_WORKERS } from '../../host/backends/devices.ts';
import { oneOf, wholeNumber } from '../values.ts';
import { addSettingFlag } from './settings.ts';

function parseDevice(text: string): Device {
  const names = text
    .toLowerCase()
    .split(',')
    .map((name) => name.trim());
  if (names.join() === 'auto') return 'auto';
  if (names.every((name) => name === 'cpu')) return names.length === 1 ? 'cpu' : names;
  if (!names.every((name) => /^\d+$/.test(name))) {
    const isMixture = names.includes('cpu') && names.some((name) => /^\d+$/.test(name));
    const hint = isMixture ? 'The CPU cannot share a batch with GPUs. ' : '';
    throw new InvalidArgumentError(`${hint}Give "cpu", a GPU's number such as 0, or several such as 0,1,2,3.`);
  }
  const gpus = names.map(Number);
  const repeated = gpus.find((gpu, index) => gpus.indexOf(gpu) < index);
  if (repeated !== undefined) throw new InvalidArgumentError(`GPU ${repeated} is named twice. Name each once.`);
  return gpus.length === 1 ? gpus[0]! : gpus;
}

export function addBackendFlags(command: Command, { workers = true, trains = false } = {}): Command {
  const backends = ['auto', 'tensorflow', 'webgpu', 'wasm'];
  command
    .optionsGroup('Hardware:')
    .addOption(
      oneOf('--backend <name>', 'auto takes CUDA, WebGPU on a GPU, TensorFlow on the CPU, or wasm', backends, 'auto'),
    )
    .option(
      '--device <cpu|N,...>',
      'the CPU, or CUDA GPUs such as 0,1 to share each batch; auto takes a GPU if it can',
      parseDevice,
      'auto',
    )
    .addOption(
      oneOf('--mode <name>', 'eager is slower, and traces a NaN to its layer', ['compiled', 'eager'], 'compiled'),
    )
    .option('--xla', `compile with XLA: a slower start for faster GPU steps (default: ${trains ? 'on CUDA' : 'off'})`)
    .option('--no-xla', "use TensorFlow's own kernels");
  if (!command.options.some(({ long }) => long === '--precision')) addSettingFlag(command, 'precision');
  if (trains) command.option('--no-tune', "do not time WebGPU's kernels on this adapter, or use earlier timings");
  if (!workers) return command;
  return command.option(
    '--workers <N>',
    'threads that decode images; results never depend on it (default: by the cores to spare)',
    wholeNumber(0, MOST_WORKERS),
  );
}

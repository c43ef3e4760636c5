import { basename, dirname, join, resolve, sep } from 'node:path';
import type { WeightType } from '../../../src/checkpoint/narrow.ts';
import { exportModel, trainedModel } from '../../../src/export/export.ts';
import { FORMATS, type FormatName } from '../../../src/export/formats.ts';
import { costOfRounding } from '../../../src/session/export.ts';
import { UserError } from '../../../src/util/errors.ts';
import { bytes, counted, decimal, percent, shellWord } from '../../../src/util/format.ts';
import { isFolder } from '../../host/system/files.ts';
import { readRuntime } from '../../host/system/js-runtime.ts';
import { writeExport } from '../results/export-folder.ts';
import { terminal } from '../terminal/terminal.ts';
import { classifierFor, jobHostFor } from './inference.ts';
import { settingsIn } from './settings.ts';

const ANY_HARDWARE = { backend: 'auto', mode: 'compiled', device: 'auto' } as const;

export async function run(
  checkpoint: string,
  flags: { format: FormatName; out: string; weights: WeightType; pixels?: boolean; data?: string },
): Promise<void> {
  const { format, out, data, pixels, weights: type } = flags;
  if (data !== undefined && type === 'fp32')
    throw new UserError(
      'invalid-option',
      '--data measures what narrower weights cost. Add --weights fp16 or int8, or leave it out.',
    );
  if (out === '') throw new UserError('invalid-option', '--out is empty. Give a path.');
  const { extension, layout } = FORMATS[format];
  const namesFile = extension !== undefined && !['/', sep].includes(out.at(-1)!) && !(await isFolder(out));
  const folder = namesFile ? dirname(out) : out;

  const classifier = await classifierFor(checkpoint, flags);
  const { weights, settings, task } = classifier;
  const exported = await exportModel(trainedModel(classifier), format, {
    fileName: namesFile ? basename(out) : undefined,
    weights: type,
    pixels,
    readRuntime,
  });
  const cost =
    data !== undefined && (await costOfRounding(checkpoint, data, settingsIn(flags), type, jobHostFor(ANY_HARDWARE)));
  for (const warning of exported.warnings) terminal.warn(warning);
  await writeExport(folder, exported);

  const [first] = exported.files.keys();
  const size = bytes([...exported.files.values()].reduce((sum, { length }) => sum + length, 0));
  const classes = counted(weights.classes.length, 'class', 'classes');
  const shape = layout === 'NCHW' ? [3, ...settings.size] : [...settings.size, 3];
  terminal.result(
    `${extension ? join(folder, first!) : folder} holds ${settings.model} with ${classes} (${size}).`,
    ...(layout
      ? [
          pixels
            ? 'It takes uint8 [batch, height, width, 3] of any size and gives probabilities.'
            : `It takes normalised float32 [batch, ${shape.join(', ')}] and gives logits, for a ${task.description.activation}.`,
          `${join(folder, exported.description)} has the class names and the preprocessing.`,
        ]
      : [
          `Install it with: npm install --install-links ${shellWord(resolve(folder))}`,
          "Then: import { load } from 'image-classifier'; await (await load()).predict([image]);",
        ]),
  );
  if (!cost) return;
  const { full, narrow } = cost;
  terminal.result(
    `On ${counted(full.count, 'image')}, ${task.thresholds ? 'mAP' : 'top-1'} is ${percent(narrow.map ?? narrow.top1)} in ${type} and ${percent(full.map ?? full.top1)} in fp32. The loss is ${decimal(narrow.loss)} and ${decimal(full.loss)}.`,
  );
}

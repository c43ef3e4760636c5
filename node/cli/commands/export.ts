import { basename, dirname, join, sep } from 'node:path';
import { exportModel, trainedModel } from '../../../src/export/export.ts';
import { FORMATS, type FormatName } from '../../../src/export/formats.ts';
import { UserError } from '../../../src/util/errors.ts';
import { bytes, counted } from '../../../src/util/format.ts';
import { isFolder } from '../../host/system/files.ts';
import { writeExport } from '../results/export-folder.ts';
import { terminal } from '../terminal/terminal.ts';
import { classifierFor, type InferenceFlags } from './inference.ts';

export async function run(
  checkpoint: string,
  flags: InferenceFlags & { format: FormatName; out: string },
): Promise<void> {
  const { format, out } = flags;
  if (out === '') throw new UserError('invalid-option', '--out is empty. Give a path.');
  const { extension, layout } = FORMATS[format];
  const namesFile = extension !== undefined && !['/', sep].includes(out.at(-1)!) && !(await isFolder(out));
  const folder = namesFile ? dirname(out) : out;

  const classifier = await classifierFor(checkpoint, flags);
  const { weights, settings, task } = classifier;
  const exported = await exportModel(trainedModel(classifier), format, namesFile ? basename(out) : undefined);
  for (const warning of exported.warnings) terminal.warn(warning);
  await writeExport(folder, exported);

  const [first] = exported.files.keys();
  const size = bytes([...exported.files.values()].reduce((sum, { length }) => sum + length, 0));
  const classes = counted(weights.classes.length, 'class', 'classes');
  const shape = layout === 'NCHW' ? [3, ...settings.size] : [...settings.size, 3];
  terminal.result(
    `${extension ? join(folder, first!) : folder} holds ${settings.model} with ${classes} (${size}).`,
    `It takes normalised float32 [batch, ${shape.join(', ')}] and gives logits, for a ${task.description.activation}.`,
    `${join(folder, exported.description)} has the class names and the preprocessing.`,
  );
}

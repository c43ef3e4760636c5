import { encodeNpy } from '../../../src/checkpoint/npy.ts';
import { encodeSafetensors } from '../../../src/checkpoint/safetensors.ts';
import { UnreadableTally } from '../../../src/data/batches/unreadable.ts';
import type { DataOptions } from '../../../src/data/dataset.ts';
import { embedImages, openExtractor } from '../../../src/session/embed.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, grouped, skippedInWords } from '../../../src/util/format.ts';
import { imagesIn } from '../../host/data/image-files.ts';
import { prepareResultFile, writeResultFile } from '../results/files.ts';
import { terminal } from '../terminal/terminal.ts';
import { type InferenceFlags, jobHostFor } from './inference.ts';
import { settingsIn } from './settings.ts';

export async function run(
  checkpoint: string,
  data: string,
  flags: InferenceFlags & DataOptions & { out: string },
): Promise<void> {
  const { out } = flags;
  const [, stem, ending] = /^(.*)\.(npy|safetensors)$/is.exec(out) ?? [];
  if (!ending) throw new UserError('invalid-option', `--out must end in .npy or .safetensors, and is "${out}".`);
  const namesFile = ending.toLowerCase() === 'npy' ? `${stem}.files.json` : undefined;
  const host = jobHostFor(flags);
  const [extractor, samples] = [await openExtractor(checkpoint, settingsIn(flags), host), await imagesIn(data, flags)];
  for (const file of [out, namesFile ?? []].flat()) await prepareResultFile(file, '--out');

  const { places, features, width, unreadable } = await host.withEngine(extractor.settings.precision, (engine) =>
    embedImages(engine, extractor, samples, host.report),
  );
  for (const problem of new UnreadableTally(samples.length).add(unreadable)) terminal.warn(skippedInWords(problem));
  const [tensor, files] = [
    { shape: [places.length, width], values: features },
    JSON.stringify(places.map((place) => samples.at(place).file)),
  ];
  if (namesFile) await writeResultFile(namesFile, `${files}\n`, '--out');
  const content = namesFile
    ? encodeNpy(tensor)
    : encodeSafetensors({ tensors: new Map([['features', tensor]]), metadata: { files } });
  await writeResultFile(out, content, '--out');
  terminal.result(
    `${out} holds ${grouped(width)} features for each of ${counted(places.length, 'image')}. ${namesFile ?? 'Its metadata'} names them, row by row.`,
  );
}

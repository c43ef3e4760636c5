// `tandem data --preview`: a sheet of what training sees.

import { access } from 'node:fs/promises';
import { dirname, extname } from 'node:path';
import sharp from 'sharp';
import { describeRepository, isHubId } from '../../../src/checkpoint/repository.ts';
import type { DataOptions, Dataset, Problem } from '../../../src/data/dataset.ts';
import { previewOf } from '../../../src/report/preview.ts';
import { drawSheet, type Sheet } from '../../../src/report/sheet.ts';
import { chooseSettings, readRecipe, warnOfIdleSettings } from '../../../src/session/choose.ts';
import { warnOfIdleRoot, warnOfProblems } from '../../../src/session/data.ts';
import { openFirstWeights, readMeanImage, tellOfImport } from '../../../src/session/weights.ts';
import type { WeightsDescription } from '../../../src/settings/recipes.ts';
import { preprocessingOf, pretrainedId, resolveSettings } from '../../../src/settings/recipes.ts';
import type { Chosen, Settings } from '../../../src/settings/settings.ts';
import { surveyImages } from '../../../src/settings/survey.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, skippedInWords } from '../../../src/util/format.ts';
import { openDataset } from '../../host/data/datasets.ts';
import { dataHost, fileHost } from '../../host/host.ts';
import { readPicture } from '../../host/loader/decode.ts';
import { naming } from '../../host/system/files.ts';
import { FONT_FAMILY } from '../../host/system/font.ts';
import { report } from '../../host/system/report.ts';
import { hubRepository } from '../../host/weights/hub.ts';
import { mayReplace, writeResultFile } from '../results/files.ts';
import { terminal } from '../terminal/terminal.ts';
import { settingsIn } from './settings.ts';

export interface PreviewFlags extends DataOptions {
  readonly recipe?: string;
}

type Format = 'png' | 'jpeg';

const LAYOUT = { rows: 8, draws: 7, mostSide: 256 };
const FORMATS: Partial<Record<string, Format>> = { '.png': 'png', '.jpg': 'jpeg', '.jpeg': 'jpeg' };

async function checkDestination(file: string): Promise<Format> {
  const format = FORMATS[extname(file).toLowerCase()];
  if (!format)
    throw new UserError(
      'invalid-option',
      `--preview must name a .png or .jpg file to write, such as sheet.png, not "${file}".`,
    );
  await naming(dirname(file), () => access(dirname(file)));
  if (!(await mayReplace(file))) {
    throw new UserError(
      'output-exists',
      `${file} is an image that --preview did not draw, and would be lost. Name a new file to write.`,
    );
  }
  return format;
}

/** What the first weights say of their images. Of the hub's, the description is enough. */
async function describeWeights(chosen: Chosen, { classes }: Dataset): Promise<WeightsDescription | undefined> {
  const id = pretrainedId(chosen);
  if (id && isHubId(id)) return describeRepository(hubRepository(id));
  const weights = await openFirstWeights(chosen, fileHost, classes);
  if (weights) tellOfImport(weights, chosen, report);
  return weights;
}

function headingsOf(settings: Settings): [string, string] {
  const training = settings.cacheFeatures
    ? 'training: features are computed once, so there is no augmentation'
    : `training, ${settings.size.join('×')}`;
  return [`evaluation, ${preprocessingOf(settings).size.join('×')}`, training];
}

function encode({ width, height, data, captions }: Sheet, format: Format): Promise<Buffer> {
  const image = sharp(data, { raw: { width, height, channels: 3 } })
    .composite([{ input: Buffer.from(captions) }])
    .removeAlpha();
  return (format === 'png' ? image.png() : image.jpeg({ quality: 92, chromaSubsampling: '4:4:4' })).toBuffer();
}

/** Gives the data, those of the images tried that could not be read, and a line that says what was drawn. */
export async function writePreview(
  data: string,
  file: string,
  flags: PreviewFlags,
): Promise<{ dataset: Dataset; unreadable: readonly Problem[]; summary: string }> {
  const format = await checkDestination(file);
  const request = { recipe: flags.recipe, settings: settingsIn(flags) };
  const chosen = chooseSettings(await readRecipe(request.recipe, fileHost), request.settings, report);
  const dataset = await openDataset(data, flags);
  warnOfIdleRoot([dataset], report);
  warnOfProblems(dataset, report);
  const samples = dataset.train.length > 0 ? dataset.train : dataset.val;
  const weights = await describeWeights(chosen, dataset);
  const usual = resolveSettings(chosen, samples.length, weights, await readMeanImage(chosen, fileHost));
  const settings = { ...usual, ...(await surveyImages(samples, usual, chosen, dataHost)) };
  warnOfIdleSettings(request, settings, report);

  const { rows, unreadable } = await previewOf(samples, settings, LAYOUT, readPicture);
  if (rows.length === 0) {
    throw new UserError(
      'invalid-data',
      `None of the ${counted(unreadable.length, 'image')} tried can be read: ${unreadable[0]!.file} ` +
        `${unreadable[0]!.problem}. Without --preview, every problem is listed.`,
    );
  }
  for (const problem of unreadable) terminal.warn(skippedInWords(problem));
  const sheet = drawSheet(rows, { classes: dataset.classes, headings: headingsOf(settings), fontFamily: FONT_FAMILY });
  await writeResultFile(file, await encode(sheet, format), '--preview');
  const summary = `${file} shows ${counted(rows.length, 'image')}: evaluation's view of each, then ${LAYOUT.draws} of training's. --seed draws others.`;
  return { dataset, unreadable, summary };
}

import { join, resolve } from 'node:path';
import type { Dataset } from '../../../src/data/dataset.ts';
import { locate } from '../../../src/data/ranges.ts';
import type { Audit } from '../../../src/report/audit.ts';
import { type Audited, type AuditRequest, auditData } from '../../../src/session/audit.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, grouped, percent } from '../../../src/util/format.ts';
import { auditHtml } from '../results/audit-page.ts';
import { csvLines } from '../results/csv.ts';
import { prepareResultFile, writeResultFile } from '../results/files.ts';
import { terminal } from '../terminal/terminal.ts';
import { type InferenceFlags, jobHostFor } from './inference.ts';
import { settingsIn } from './settings.ts';

interface AuditFlags extends InferenceFlags, Omit<AuditRequest, 'data' | 'settings'> {
  readonly report?: string;
  readonly corrected?: string;
}

const MOST_SHOWN = 10;

function section<Item>(title: string, items: readonly Item[], lineOf: (item: Item) => string): string[] {
  const more = items.length > MOST_SHOWN ? [`  and ${grouped(items.length - MOST_SHOWN)} more`] : [];
  return [
    `${title}: ${items.length > 0 ? grouped(items.length) : 'none'}`,
    ...items.slice(0, MOST_SHOWN).map((item) => `  ${lineOf(item)}`),
    ...more,
  ];
}

function inLines({ labels, duplicates, outliers }: Audit): string[] {
  return [
    ...section(
      'Doubtful labels',
      labels,
      ({ file, label, suggested, score }) =>
        `${percent(score).padStart(6)}  ${file} is labelled ${label}, and looks like ${suggested}`,
    ),
    ...section(
      'Groups of near copies',
      duplicates,
      (files) => files.slice(0, 3).join(', ') + (files.length > 3 ? ` and ${grouped(files.length - 3)} more` : ''),
    ),
    ...section('Outliers', outliers, ({ file, score }) => `${score === 1 ? 'blank' : score.toFixed(3)}  ${file}`),
  ];
}

async function writeCorrected(
  path: string,
  images: readonly Audited[],
  { isTest, groups, options }: Dataset,
): Promise<void> {
  const kept = images.filter(({ corrected }) => corrected !== null);
  if (kept.some(({ file }) => locate(file)))
    throw new UserError(
      'invalid-option',
      '--corrected lists files, and these images are inside archives. Unpack them first.',
    );
  const hasSplits = kept.some(({ isTraining }) => !isTraining);
  const rows = kept.map(({ file, corrected, isTraining }) => [
    resolve(file),
    corrected,
    ...(hasSplits ? [isTraining ? 'train' : isTest ? 'test' : 'val'] : []),
    ...(groups ? [groups.get(file)] : []),
  ]);
  await writeResultFile(
    path,
    csvLines([['path', 'label', ...(hasSplits ? ['split'] : []), ...(groups ? [options!.group] : [])], ...rows]),
    '--corrected',
  );
  const changed = kept.filter(({ label, corrected }) => label !== corrected).length;
  terminal.note(
    `Wrote ${path}, with ${counted(changed, 'training label')} changed by the model, and ${counted(images.length - kept.length, 'training image')} left out.`,
  );
}

export async function run(data: string, flags: AuditFlags): Promise<void> {
  const { report, corrected, json } = flags;
  if (report === '' || corrected === '')
    throw new UserError('invalid-option', `--${report === '' ? 'report' : 'corrected'} is empty. Give a path.`);
  const page = report && (/\.html?$/i.test(report) ? report : join(report, 'audit.html'));
  if (page) await prepareResultFile(page, '--report');
  if (corrected) await prepareResultFile(corrected, '--corrected');

  const { audit, images, dataset, settings } = await auditData(
    { ...flags, data, settings: settingsIn(flags) },
    jobHostFor(flags),
  );
  if (json) terminal.json(audit);
  else terminal.result(`${counted(images.length, 'image')} in ${dataset.root}`, ...inLines(audit));
  if (page) {
    await writeResultFile(page, await auditHtml(dataset.root, audit, images, settings), '--report');
    terminal.note(`Wrote ${page}.`);
  } else if (!json)
    terminal.note('--report audit.html shows the images, and --corrected list.csv writes a list to train on.');
  if (corrected) await writeCorrected(corrected, images, dataset);
}

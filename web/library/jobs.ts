// Scoring, embedding, auditing and exporting.

import { checkOptions } from '../../src/library/check.ts';
import {
  AUDIT_OPTIONS,
  EMBED_OPTIONS,
  EVALUATE_OPTIONS,
  EXPORT_OPTIONS,
  embedGiven,
  exportGiven,
} from '../../src/library/jobs.ts';
import { settingsAmong } from '../../src/library/options.ts';
import type { Audit, Evaluation, Exported, ExportOptions, Warned } from '../../src/library/types.ts';
import { auditData } from '../../src/session/audit.ts';
import { examine, openExamination } from '../../src/session/evaluate.ts';
import type { FileHost } from '../../src/session/host.ts';
import type { Hardware } from '../host/device.ts';
import { browserJob } from '../host/host.ts';
import { dataSchema, holding, withData } from './files.ts';
import { chooseBackend, HARDWARE_OPTIONS } from './hardware.ts';
import { PICTURES } from './pictures.ts';
import type { AuditOptions, Data, EmbedOptions, EvaluateOptions, Image } from './types.ts';

async function hardwareFor(wanted: Parameters<typeof chooseBackend>[0], { report }: FileHost): Promise<Hardware> {
  return { backend: await chooseBackend(wanted, report.warn), tune: false };
}

const checkData = (caller: string, data: Data): Parameters<typeof withData>[0] =>
  checkOptions(caller, { data: dataSchema }, { data }).data;

/** As `tandem eval --json`. */
export async function evaluate(
  checkpoint: Blob | string,
  data: Data,
  options: EvaluateOptions = {},
): Promise<Evaluation & Warned> {
  const { name, host: files, warnings } = holding('evaluate', checkpoint);
  const given = checkOptions('evaluate', { ...EVALUATE_OPTIONS, ...HARDWARE_OPTIONS }, options);
  return withData(checkData('evaluate', data), files.report.progress, async (opened) => {
    const { host, names } = browserJob(files, await hardwareFor(given.backend, files), opened);
    const examination = await openExamination(
      name,
      names.data!,
      { all: given.all, settings: settingsAmong(given) },
      host,
    );
    return { ...(await examine(examination, host)), warnings };
  });
}

/** A vector for each image. */
export async function embed(
  checkpoint: Blob | string,
  images: readonly Image[],
  options: EmbedOptions = {},
): Promise<{ features: Float32Array[] } & Warned> {
  const { name, host: files, warnings } = holding('embed', checkpoint);
  const given = checkOptions('embed', { ...EMBED_OPTIONS, ...HARDWARE_OPTIONS }, options);
  const { host } = browserJob(files, await hardwareFor(given.backend, files));
  return { features: await embedGiven(name, images, PICTURES, settingsAmong(given), host), warnings };
}

/** As `tandem audit --json`. */
export async function audit(data: Data, options: AuditOptions = {}): Promise<Audit & Warned> {
  const given = checkOptions('audit', { ...AUDIT_OPTIONS, val: dataSchema.optional(), ...HARDWARE_OPTIONS }, options);
  const { host: files, warnings } = holding('audit', given.backbone ?? '');
  return withData(checkData('audit', data), files.report.progress, (opened) =>
    withData(given.val, files.report.progress, async (val) => {
      const { host, names } = browserJob(files, await hardwareFor(given.backend, files), opened, val);
      const request = { ...names, data: names.data!, backbone: given.backbone, settings: settingsAmong(given) };
      return { ...(await auditData(request, host)).audit, warnings };
    }),
  );
}

/** The files that `tandem export` would write, in any format but `js`. */
export async function exportModel(checkpoint: Blob | string, options: ExportOptions): Promise<Exported> {
  const { name, host, warnings } = holding('exportModel', checkpoint);
  return { ...(await exportGiven(name, checkOptions('exportModel', EXPORT_OPTIONS, options), host)), warnings };
}

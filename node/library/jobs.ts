// Scoring, embedding, auditing and exporting.

import { z } from 'zod';
import { checkOptions } from '../../src/library/check.ts';
import { keepingWarnings } from '../../src/library/classifier.ts';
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
import type { JobHost } from '../../src/session/host.ts';
import { UserError } from '../../src/util/errors.ts';
import { type BackendFlags, openBackend } from '../host/backends/choose.ts';
import { fileHost } from '../host/host.ts';
import { jobHost } from '../host/jobs.ts';
import { explainFileError } from '../host/system/files.ts';
import { readRuntime } from '../host/system/js-runtime.ts';
import { reportingTo } from '../host/system/report.ts';
import { checkHardware, HARDWARE_OPTIONS, openingDevice } from './hardware.ts';
import { PICTURES } from './pictures.ts';
import type { AuditOptions, EmbedOptions, EvaluateOptions } from './types.ts';

const text = z.string().optional();
export const DATA_OPTIONS = {
  root: text,
  index: text,
  labelColumn: text,
  multiLabel: z.boolean().optional(),
  splitColumn: text,
  group: text,
};

function hostFor(flags: BackendFlags): JobHost {
  checkHardware(flags);
  return jobHost((precision) => openingDevice(flags, () => openBackend({ xla: false, ...flags }, precision)));
}

async function warned<Result>(
  caller: string,
  paths: readonly unknown[],
  work: () => Promise<Result>,
): Promise<Result & Warned> {
  if (paths.some((path) => typeof path !== 'string'))
    throw new UserError('invalid-option', `${caller} takes a checkpoint and data by their paths or names.`);
  const { warnings, listen } = keepingWarnings();
  const result = await reportingTo(listen, work).catch((error: unknown) => Promise.reject(explainFileError(error)));
  return { ...result, warnings };
}

/** As `tandem eval --json`. */
export function evaluate(
  checkpoint: string,
  data: string,
  options: EvaluateOptions = {},
): Promise<Evaluation & Warned> {
  return warned('evaluate', [checkpoint, data], async () => {
    const given = checkOptions('evaluate', { ...EVALUATE_OPTIONS, ...DATA_OPTIONS, ...HARDWARE_OPTIONS }, options);
    const host = hostFor(given);
    return examine(await openExamination(checkpoint, data, { ...given, settings: settingsAmong(given) }, host), host);
  });
}

/** A vector for each image, which is a file's path or its bytes. */
export function embed(
  checkpoint: string,
  images: readonly (string | Uint8Array)[],
  options: EmbedOptions = {},
): Promise<{ features: Float32Array[] } & Warned> {
  return warned('embed', [checkpoint], async () => {
    const given = checkOptions('embed', { ...EMBED_OPTIONS, ...HARDWARE_OPTIONS }, options);
    return { features: await embedGiven(checkpoint, images, PICTURES, settingsAmong(given), hostFor(given)) };
  });
}

/** As `tandem audit --json`. */
export function audit(data: string, options: AuditOptions = {}): Promise<Audit & Warned> {
  return warned('audit', [data], async () => {
    const given = checkOptions('audit', { ...AUDIT_OPTIONS, val: text, ...DATA_OPTIONS, ...HARDWARE_OPTIONS }, options);
    return (await auditData({ ...given, data, settings: settingsAmong(given) }, hostFor(given))).audit;
  });
}

/** The files that `tandem export` would write. */
export function exportModel(checkpoint: string, options: ExportOptions): Promise<Exported> {
  return warned('exportModel', [checkpoint], async () =>
    exportGiven(checkpoint, checkOptions('exportModel', EXPORT_OPTIONS, options), fileHost, readRuntime),
  );
}

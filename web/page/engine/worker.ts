// Everything that takes time runs in this worker, so that the page stays quick and a hidden tab goes on.

import { expose } from 'comlink';
import { describeAdapter, suitableBatchSize } from '../../host/device.ts';
import { keepUserErrors } from '../../host/errors.ts';
import { auditOpenData, stopAudit } from './audit.ts';
import { correctData, findUnreadable, openData, openValidation, previewAugmentation } from './data.ts';
import { exportRun } from './export.ts';
import { examine, explain } from './inspection.ts';
import { checkpointBlob, deleteRun, listRuns, renameRun } from './runs.ts';
import { askTraining, runTraining } from './training.ts';
import { describeWeights, importCheckpoint } from './weights.ts';

const engine = {
  describeAdapter,
  suitableBatchSize,
  openData,
  openValidation,
  findUnreadable,
  correctData,
  auditOpenData,
  stopAudit,
  previewAugmentation,
  runTraining,
  askTraining,
  listRuns,
  checkpointBlob,
  exportRun,
  describeWeights,
  importCheckpoint,
  renameRun,
  deleteRun,
  examine,
  explain,
};

export type Engine = typeof engine;

keepUserErrors();
expose(engine);

// `tandem-train/browser`. Whatever is named here must keep working in every later release.

export type {
  Audit,
  Evaluation,
  Exported,
  ExportOptions,
  Layer,
  Layers,
  ModelDefinition,
  Prediction,
  Settings,
  TrainingEvent,
  TrainingResult,
  TrainingRun,
} from '../../src/library/types.ts';
export type { ErrorCode } from '../../src/util/errors.ts';
export { UserError } from '../../src/util/errors.ts';
export { loadClassifier } from './classifier.ts';
export { audit, embed, evaluate, exportModel } from './jobs.ts';
export { train } from './train.ts';
export type {
  AuditOptions,
  Classifier,
  ClassifierOptions,
  EmbedOptions,
  EvaluateOptions,
  TrainOptions,
} from './types.ts';

// `tandem-train/browser`. Whatever is named here must keep working in every later release.

export type {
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
export { train } from './train.ts';
export type { Classifier, ClassifierOptions, TrainOptions } from './types.ts';

import type { Part } from '../part.ts';
import { againstPyTorch, fineTuning } from '../runs.ts';

export const FINETUNE: Part = {
  title: 'A whole fine-tuning run, against the same job in PyTorch',
  run: (options) => againstPyTorch(fineTuning(options), options, { ratio: 1.25 }),
};

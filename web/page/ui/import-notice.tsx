import type { JSX } from 'preact';
import type { WeightsSummary } from '../engine/weights.ts';
import { Notice } from './parts.tsx';

export const WEIGHTS_FILES = '.safetensors,.params,.npz';

interface Props extends Pick<WeightsSummary, 'imported'> {
  readonly hasMeanImage: boolean;
}

/** What was assumed of Gluon's or Chainer's file. */
export function ImportNotice({ imported, hasMeanImage }: Props): JSX.Element | null {
  if (!imported) return null;
  const warning = !hasMeanImage && imported.withoutMeanImage;
  return (
    <Notice tone={warning ? 'warning' : 'info'}>
      {imported.account} {warning}
    </Notice>
  );
}

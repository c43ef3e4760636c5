// How a model did on the validation images that are open.

import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import type { Examination } from '../state/inspection.ts';
import { Findings } from './findings.tsx';
import { Thumbnail } from './pictures.tsx';

export function Report({ run, source, ...scoring }: Examination): JSX.Element {
  const classes = useMemo(() => run.classes.map(classLabel), [run]);
  const pictureOf = (file: string): JSX.Element => <Thumbnail of={{ source, file }} alt={file} />;
  return <Findings {...scoring} classes={classes} pictureOf={pictureOf} />;
}

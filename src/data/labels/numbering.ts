// Whether a file's class numbers mean what they are taken to mean. The images' paths often tell.

import { PICTURE_EXTENSION } from '../cells.ts';
import type { Sample } from '../dataset.ts';
import { locate } from '../ranges.ts';
import type { Samples } from '../samples.ts';
import { classLabel, IMAGENET_CLASSES, knownValidationSynset } from './imagenet.ts';
import { areNumbers } from './labels.ts';

/** So many names, spread over a split, are looked at for synsets. */
const PROBES = 1000;

/** Numbered classes are ImageNet's if the images' names hold synsets, and each has its usual number. */
export function asSynsets(classes: readonly string[], samples: Samples): readonly string[] {
  if (!areNumbers(classes) || classes.length > IMAGENET_CLASSES.length) return classes;
  for (let at = 0; at < samples.length; at += Math.ceil(samples.length / PROBES)) {
    const { file, label } = samples.at(at);
    if (!(locate(file)?.inner ?? file).includes(IMAGENET_CLASSES[label]!)) return classes;
  }
  return IMAGENET_CLASSES.slice(0, classes.length);
}

/** The class that an image would have, going by its folder or by its name in ImageNet. */
function classInPath(name: string): string | undefined {
  const file = locate(name)?.inner ?? name;
  if (!PICTURE_EXTENSION.test(file)) return undefined;
  const cut = file.lastIndexOf('/');
  return knownValidationSynset(file) ?? file.slice(file.lastIndexOf('/', cut - 1) + 1, Math.max(0, cut));
}

/**
 * Worded to follow the name of the file that has `samples`. Some images may have been given another class on purpose,
 * so only a class none of whose images has its number counts.
 */
export function misnumbering(samples: Samples, classes: readonly string[]): string | undefined {
  if (areNumbers(classes)) return undefined;
  const [known, confirmed, suspects] = [new Set(classes), new Set<string>(), new Map<string, Sample>()];
  for (const sample of samples) {
    const own = classInPath(sample.file);
    if (own === undefined || !known.has(own)) continue;
    if (own === classes[sample.label]) confirmed.add(own);
    else if (!suspects.has(own)) suspects.set(own, sample);
  }
  for (const [own, { file, label }] of suspects) {
    if (confirmed.has(own)) continue;
    return `gives ${file}, an image of ${classLabel(own)}, the label ${label}, which stands for ${classLabel(classes[label]!)}`;
  }
  return undefined;
}

/** Folders 0 to 11 sort as 0, 1, 10, 11, 2. A label may be a place in that order, as im2rec's are, or go by value. */
export function ambiguity(samples: Samples, classes: readonly string[]): string | undefined {
  if (!classes.every((name) => /^\d+$/.test(name))) return undefined;
  const values = new Set(classes.map(Number));
  const ascending = [...values].sort((a, b) => a - b);
  const mayBeNames = samples.labels.every((label) => values.has(label));
  const byValue = (label: number): number | undefined => (mayBeNames ? label : ascending[label]);
  const label = samples.labels.find(
    (each, at) => Number(classes[each]) !== byValue(each) && classInPath(samples.at(at).file) !== classes[each],
  );
  if (label === undefined) return undefined;
  return `has the label ${label}, which may mean the class called ${byValue(label)} or, as names sort, ${classes[label]}`;
}

// Likely wrong labels, near copies and outliers in a data set. It changes nothing.

import { UnreadableTally } from '../data/batches/unreadable.ts';
import type { DataOptions, Dataset } from '../data/dataset.ts';
import { drawFolds, drawSubset } from '../data/holdout/draw.ts';
import { groupsOf, tiedBy } from '../data/holdout/groups.ts';
import { contentIds } from '../data/holdout/identity.ts';
import { copiesByClass, isBlank, nearCopies, thumbnailOf } from '../data/holdout/near-copies.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { Samples } from '../data/samples.ts';
import type { Extractor } from '../inference/features.ts';
import type { Audit } from '../report/audit.ts';
import { type Doubt, doubtAbout, outliersAmong } from '../report/findings.ts';
import type { Chosen, Settings } from '../settings/settings.ts';
import { surveyImages } from '../settings/survey.ts';
import { MOST_PROBED } from '../settings/table.ts';
import { fitHead } from '../train/probe/head.ts';
import { FOLDS } from '../train/run/probe.ts';
import { createTask } from '../train/task/task.ts';
import { counted, skippedInWords } from '../util/format.ts';
import { dot } from '../util/vectors.ts';
import { SMALL } from './automatic/backbones.ts';
import { openSplits, refuseMultiLabel, refuseUntrainable } from './data.ts';
import { type Embedded, embedImages, openExtractor } from './embed.ts';
import type { Engine, JobHost } from './host.ts';

export interface AuditRequest extends DataOptions {
  readonly data: string;
  readonly val?: string;
  /** A hub id or a file. By default DINOv2-S, at 224 pixels. */
  readonly backbone?: string;
  readonly settings: Chosen;
}

/** An image of the audited data. */
export interface Audited {
  readonly file: string;
  readonly label: string;
  readonly isTraining: boolean;
  /** The class that a corrected list gives it, or null to leave it out. */
  readonly corrected: string | null;
}

/** Below this probability of the suggested class, a corrected list leaves a label as it is. */
const LEAST_TO_RELABEL = 0.9;

async function extractorFor(
  { backbone, settings: stated }: AuditRequest,
  samples: Samples,
  host: JobHost,
): Promise<Extractor> {
  const whole: Chosen = { cropMode: 'squash', cropFraction: 1, resize: null, reducedDecode: true };
  const chosen: Chosen = { ...whole, ...(!backbone && { size: [224, 224] }), ...stated };
  const extractor = await openExtractor(backbone ?? SMALL.id, chosen, host);
  const settings: Settings = {
    ...extractor.settings,
    ...(await surveyImages(samples, extractor.settings, chosen, host)),
  };
  return { ...extractor, settings };
}

/** Each image is judged by a head that was fitted without it and its copies, on the first `trained` alone. */
async function doubtsIn(
  { backend }: Engine,
  dataset: Dataset,
  { features, width }: Embedded,
  { ids, ties, trained }: { ids: Float64Array; ties: Uint32Array; trained: number },
  host: JobHost,
): Promise<Doubt[]> {
  const { train: samples, classes } = dataset;
  const folds = drawFolds(dataset, { ids, ties, isTrained: () => false }, FOLDS, 0);
  const fitted = drawSubset(samples.slice(0, trained), MOST_PROBED, 0);
  const rowAt = (place: number): Float32Array => features.subarray(place * width, (place + 1) * width);
  const rows = new Float32Array(fitted.length * width);
  for (const [at, place] of fitted.entries()) rows.set(rowAt(place), at * width);
  const examples = {
    features: rows,
    labels: Int32Array.from(fitted, (place) => samples.labels[place]!),
    classes: classes.length,
    weights: new Float32Array(fitted.length).fill(1),
    folds: Int8Array.from(fitted, (place) => folds[place]!),
  };
  const { weight, bias, outOfFold } = (await fitHead(backend, examples, async (done) => {
    host.report.progress('cross-validating', done);
    return true;
  }))!;
  const task = createTask({ kind: 'single-label', activation: 'softmax' }, classes.length);
  const [heldOut, isFitted] = [
    new Map(outOfFold.map(({ place, logits }) => [fitted[place]!, logits])),
    new Set(fitted),
  ];
  const unjudged = fitted.length - heldOut.size;
  if (unjudged > 0)
    host.report.warn(
      `The labels of ${counted(unjudged, 'image')} are not judged: without them and their copies or group, their class has no other.`,
    );
  const byHead = (place: number): Float32Array =>
    bias.map((offset, label) => offset + dot(rowAt(place), weight.subarray(label * width)));
  return [...samples.labels]
    .flatMap((label, place) => {
      const logits = isFitted.has(place) ? heldOut.get(place) : byHead(place);
      return (logits && doubtAbout(task, place, label, logits)) ?? [];
    })
    .sort((a, b) => b.score - a.score);
}

/** Those that cross the splits come first, then those whose labels differ, then the largest. */
function groupsOfCopies(roots: Uint32Array, labels: Int32Array, isTraining: (place: number) => boolean): number[][] {
  const byRoot = new Map<number, number[]>();
  roots.forEach((root, place) => {
    if (root !== place)
      byRoot
        .set(root, byRoot.get(root) ?? [root])
        .get(root)!
        .push(place);
  });
  const differ = (group: number[], of: (place: number) => unknown): number => Number(new Set(group.map(of)).size > 1);
  const gravity = (group: number[]): number => 2 * differ(group, isTraining) + differ(group, (place) => labels[place]);
  return [...byRoot.values()]
    .map((group) => group.sort((a, b) => a - b))
    .sort((a, b) => gravity(b) - gravity(a) || b.length - a.length);
}

export async function auditData(
  request: AuditRequest,
  host: JobHost,
): Promise<{ audit: Audit; images: Audited[]; dataset: Dataset; settings: Settings }> {
  const dataset = await openSplits(request.data, request, host);
  refuseMultiLabel(dataset, 'an audit');
  const all = Samples.from(dataset.train, dataset.val);
  refuseUntrainable(dataset.train.length > 0 ? dataset : { ...dataset, train: all });
  const extractor = await extractorFor(request, all, host);
  const [height, width] = extractor.settings.size;
  return host.withEngine(request.settings.precision, async (engine) => {
    const [thumbnails, blanks] = [[] as Uint8Array[], new Set<number>()];
    const embedded = await embedImages(engine, extractor, all, host.report, ({ pixels }, place) => {
      const data = pixels.subarray(place * width * height * 3, (place + 1) * width * height * 3);
      if (isBlank(data)) blanks.add(thumbnails.length);
      thumbnails.push(thumbnailOf({ width, height, data }));
    });
    for (const problem of new UnreadableTally(all.length).add(embedded.unreadable))
      host.report.warn(skippedInWords(problem));
    const samples = all.select(embedded.places);
    const isTraining = (place: number): boolean => embedded.places[place]! < dataset.train.length;
    const ids = await contentIds(samples, host);
    const pairs = [...nearCopies(thumbnails).entries()].filter(([place, root]) => place !== root);
    const alike = tiedBy(ids, undefined, pairs);
    const { copies: withinClasses } = copiesByClass(alike, samples.labels);
    const ties = tiedBy(
      ids,
      groupsOf(samples, dataset),
      withinClasses.flatMap((group) => group.map((place) => [place, group[0]!] as const)),
    );
    const trained = embedded.places.filter((place) => place < dataset.train.length).length || samples.length;
    const doubts = await doubtsIn(engine, { ...dataset, train: samples }, embedded, { ids, ties, trained }, host);
    const copies = groupsOfCopies(alike, samples.labels, isTraining);
    const outliers = outliersAmong(embedded.features, samples.labels, doubts).filter(({ place }) => !blanks.has(place));

    const [fileAt, nameOf] = [
      (place: number): string => samples.at(place).file,
      (label: number): string => dataset.classes[label]!,
    ];
    const audit: Audit = {
      labels: doubts.map(({ place, suggested, score }) => ({
        file: fileAt(place),
        label: classLabel(nameOf(samples.labels[place]!)),
        suggested: classLabel(nameOf(suggested)),
        score,
      })),
      // A row that a list repeats is no copy.
      duplicates: copies.map((group) => [...new Set(group.map(fileAt))]).filter((files) => files.length > 1),
      outliers: [
        ...[...blanks].map((place) => ({ place, score: 1 })),
        ...outliers.sort((a, b) => b.score - a.score),
      ].map(({ place, score }) => ({ file: fileAt(place), score })),
    };
    const relabelled = new Map(
      doubts.flatMap(({ place, suggested, confidence }) =>
        confidence >= LEAST_TO_RELABEL ? [[place, suggested]] : [],
      ),
    );
    // The last of a group is a validation image, if any is.
    const dropped = new Set([...blanks, ...withinClasses.flatMap((group) => group.slice(0, -1))]);
    const images = [...samples].map(({ file, label }, place): Audited => {
      // A model must not correct the images that it will be scored on.
      const corrected = !isTraining(place)
        ? nameOf(label)
        : dropped.has(place)
          ? null
          : nameOf(relabelled.get(place) ?? label);
      return { file, label: nameOf(label), isTraining: isTraining(place), corrected };
    });
    return { audit, images, dataset, settings: extractor.settings };
  });
}

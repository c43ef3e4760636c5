import { Readable } from 'node:stream';
import type { Problem } from '../../../src/data/dataset.ts';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import { someProblems } from '../../../src/data/problems.ts';
import { Samples } from '../../../src/data/samples.ts';
import { answererOf } from '../../../src/inference/answers.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';
import { USUAL_TOP } from '../../../src/train/task/task.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, percent } from '../../../src/util/format.ts';
import { pictureFiles } from '../../host/data/image-files.ts';
import { NO_JOB } from '../../host/mpi/job.ts';
import { type Csv, type Prediction, predictionsCsv, submissionCsv } from '../results/csv.ts';
import { prepareResultFile, writeResultFile } from '../results/files.ts';
import { terminal } from '../terminal/terminal.ts';
import { classifierFor, classify, type InferenceFlags } from './inference.ts';

interface PredictFlags extends InferenceFlags {
  readonly top?: number;
  readonly csv?: string;
  readonly submission?: string | true;
}

/** One form of the results. It gets them batch by batch. */
interface Output {
  add(predictions: readonly Prediction[]): void;
  end?(): unknown;
}

const STANDARD_OUTPUT = '-';
const MOST_FAILURES_SHOWN = 20;

function asText(classes: readonly string[]): Output {
  return {
    add(predictions) {
      for (const { file, guesses, present, novelty, isNovel } of predictions) {
        const labels = present && `: ${present.map((label) => classes[label]).join(', ') || 'no label'}`;
        terminal.result(
          file + (labels ?? ''),
          ...guesses.map(({ index, probability }) => `${percent(probability).padStart(8)}  ${classes[index]}`),
          ...(isNovel
            ? [`  It may be none of these: it is unlike the training images (novelty ${novelty!.toFixed(2)}).`]
            : []),
        );
      }
    },
  };
}

function asJson(classes: readonly string[]): Output {
  const results: object[] = [];
  return {
    add(predictions) {
      for (const { file, guesses, present, novelty, isNovel } of predictions) {
        const named = guesses.map(({ index, ...rest }) => ({ index, label: classes[index], ...rest }));
        results.push({ file, labels: present?.map((label) => classes[label]), predictions: named, novelty, isNovel });
      }
    },
    end: () => terminal.json(results),
  };
}

function asPrintedCsv(csv: Csv): Output {
  let header = csv.header;
  return {
    add(predictions) {
      const text = header + csv.rows(predictions);
      header = '';
      // A program needs the names as they are, control characters and all.
      if (!process.stdout.isTTY) process.stdout.write(text);
      else if (text) terminal.result(text.slice(0, -1));
    },
  };
}

async function asCsvFile(csv: Csv, path: string): Promise<Output> {
  await prepareResultFile(path, '--csv');
  const parts = [Buffer.from(csv.header)];
  let count = 0;
  return {
    add(predictions) {
      parts.push(Buffer.from(csv.rows(predictions)));
      count += predictions.length;
    },
    async end() {
      // A mistyped image must not cost an earlier file its rows.
      if (count === 0) return;
      await writeResultFile(path, Readable.from(parts), '--csv');
      terminal.note(`Wrote ${path}, with ${counted(count, 'image')}.`);
    },
  };
}

async function outputsFor(
  { json, csv: path, top = USUAL_TOP, submission }: PredictFlags,
  classifier: Classifier,
): Promise<Output[]> {
  const classes = classifier.weights.classes.map(classLabel);
  if (path === undefined) return [(json ? asJson : asText)(classes)];
  const titles = submission === true ? ['id', 'label'] : submission?.split(',');
  const csv = titles ? submissionCsv(classes, titles) : predictionsCsv(classifier, { top, hasTruth: false });
  if (path === STANDARD_OUTPUT) return [asPrintedCsv(csv)];
  return [...(json ? [asJson(classes)] : []), await asCsvFile(csv, path)];
}

/** Images that can be read are answered even if others cannot; those then make the command fail. */
export async function run(checkpoint: string, paths: string[], flags: PredictFlags): Promise<void> {
  if (flags.csv === '')
    throw new UserError('invalid-option', '--csv is empty. Name a file, or give - for standard output.');
  if (flags.json && flags.csv === STANDARD_OUTPUT)
    throw new UserError(
      'invalid-option',
      '--json and --csv - would both go to standard output. Choose one, or give --csv a file.',
    );
  const { submission } = flags;
  if (
    submission !== undefined &&
    (flags.csv === undefined || (submission !== true && submission.split(',').length !== 2))
  )
    throw new UserError(
      'invalid-option',
      '--submission goes with --csv, and takes two titles or none, as in --submission id,label.',
    );
  const classifier = await classifierFor(checkpoint, flags);
  const files = await pictureFiles(paths);
  const outputs = await outputsFor(flags, classifier);
  const answersTo = answererOf(classifier.task, classifier.weights.prototypes);
  const samples = Samples.from(files.map((file) => ({ file, label: 0 })));
  const failures: Problem[] = [];

  await classify(NO_JOB, classifier, samples, flags, (batch, tensors, start) => {
    for (const problem of batch.unreadable) failures.push(problem);
    const predictions = answersTo(batch, tensors, flags.top).map((answer) => ({
      ...answer,
      file: files[start + answer.place]!,
    }));
    for (const output of outputs) output.add(predictions);
  });

  for (const output of outputs) await output.end?.();
  if (failures.length === 0) return;
  const lines = someProblems(failures, { most: MOST_FAILURES_SHOWN });
  throw new UserError('invalid-data', `${lines.join('\n       ')} Give images, or folders of them.`);
}

// What can be done with a trained model.

import type { JSX } from 'preact';
import { FORMAT_NAMES, FORMATS } from '../../../src/export/formats.ts';
import { counted } from '../../../src/util/format.ts';
import type { ListedRun } from '../engine/runs.ts';
import { data } from '../state/data.ts';
import { examination, examine, examining, isExamining, stopExamining } from '../state/inspection.ts';
import {
  download,
  downloadExport,
  exporting,
  fineTuneFrom,
  lastExport,
  lastImport,
  openCheckpoint,
  sharing,
  shownRun,
} from '../state/runs.ts';
import { hasHardware } from '../state/settings.ts';
import { isRunning } from '../state/training.ts';
import { ImportNotice, WEIGHTS_FILES } from './import-notice.tsx';
import { FileButton, Notice, Step, TaskState } from './parts.tsx';
import { Predict } from './predict.tsx';
import { Report } from './report.tsx';

function Scoring({ run }: { run: ListedRun }): JSX.Element {
  const examined = examination.value;
  return (
    <>
      <TaskState task={examining.value} />
      {examined?.run.savedAt !== run.savedAt && (
        <div class="row">
          <button
            type="button"
            disabled={!data.value}
            onClick={() => (isExamining.value ? stopExamining() : examine(run))}
          >
            {isExamining.value ? 'Cancel scoring' : 'Score the validation images'}
          </button>
          {!data.value && <span class="hint">Choose images under Data first.</span>}
          {examined && <span class="hint">The run has moved on since the figures below.</span>}
        </div>
      )}
      {examined && <Report key={examined.run.savedAt} {...examined} />}
    </>
  );
}

export function UnderstandStep(): JSX.Element {
  const run = shownRun.value;
  return (
    <Step id="understand" number={4} title="Understand">
      {!run && <p class="hint">Train a model or open a checkpoint, then try it here and see what it gets wrong.</p>}
      {run && !hasHardware.value && <p class="hint">To try this model without WebGPU, choose the CPU under Train.</p>}
      {run && hasHardware.value && (
        <>
          <p>
            <strong>{run.name}</strong>: {run.model} at {run.preprocessing.size.join('×')},{' '}
            {counted(run.classes.length, 'class', 'classes')}
            {run.training && run.checkpoints.includes('best') && ', as of its best epoch'}.
          </p>
          <Predict key={run.id} run={run} />
          <Scoring run={run} />
        </>
      )}
    </Step>
  );
}

function Exports({ run }: { run: ListedRun }): JSX.Element {
  const warnings = lastExport.value?.id === run.id ? lastExport.value.warnings : [];
  return (
    <>
      <h3>Use it elsewhere</h3>
      <div class="row">
        {FORMAT_NAMES.map((name) => (
          <button
            key={name}
            type="button"
            title={`For ${FORMATS[name].runtime}`}
            disabled={exporting.activity.value !== null}
            onClick={() => downloadExport(run, name)}
          >
            Download {FORMATS[name].title}
          </button>
        ))}
      </div>
      <TaskState task={exporting} />
      {warnings.length > 0 && <Notice tone="warning">{warnings.join(' ')}</Notice>}
      <p class="hint">
        Each has the {run.checkpoints.includes('best') ? 'best' : 'latest'} weights, the class names and the
        preprocessing. The JavaScript package takes a photograph and gives labels. The others take normalised{' '}
        {run.preprocessing.size.join('×')} images, in batches of any size, and give logits.
      </p>
    </>
  );
}

export function ShareStep(): JSX.Element {
  const run = shownRun.value;
  const hasBest = run?.checkpoints.includes('best') ?? true;
  return (
    <Step id="share" number={5} title="Share">
      <div class="row">
        <button type="button" class="primary" disabled={!run} onClick={() => download(run!, hasBest ? 'best' : 'last')}>
          Download {hasBest ? 'best' : 'latest'} weights
        </button>
        {run?.training && (
          <button type="button" onClick={() => download(run, 'last')}>
            Download for resuming
          </button>
        )}
        {run && (
          <button type="button" disabled={isRunning.value} onClick={() => fineTuneFrom(run)}>
            Fine-tune from it
          </button>
        )}
        <FileButton
          label="Open checkpoint"
          accept={WEIGHTS_FILES}
          disabled={isRunning.value}
          onFiles={([file]) => openCheckpoint(file!)}
        />
      </div>
      <TaskState task={sharing} />
      {lastImport.value?.id === run?.id && <ImportNotice imported={lastImport.value?.imported} hasMeanImage={false} />}
      <p class="hint">
        The weights are those that Understand shows, for <code>tandem predict FILE IMAGE</code> or timm. The file for
        resuming is the run's latest step, and <code>tandem train DATA --resume FILE</code> goes on from it.
      </p>
      {run && <Exports run={run} />}
    </Step>
  );
}

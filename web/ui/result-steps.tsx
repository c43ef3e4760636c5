// What can be done with a trained model.

import type { JSX } from 'preact';
import { counted } from '../../src/report/format.ts';
import { data } from '../state/data.ts';
import { examination, examine, examining } from '../state/inspection.ts';
import { download, fineTuneFrom, openCheckpoint, sharing, shownRun } from '../state/runs.ts';
import { hasHardware } from '../state/settings.ts';
import { isRunning } from '../state/training.ts';
import { FileButton, Step, TaskState } from './parts.tsx';
import { Predict } from './predict.tsx';
import { Report } from './report.tsx';

export function UnderstandStep(): JSX.Element {
  const [run, examined] = [shownRun.value, examination.value];
  const isCurrent =
    examined?.run.id === run?.id && examined?.run.savedAt === run?.savedAt && examined?.source === data.value?.source;
  return (
    <Step id="understand" number={4} title="Understand">
      {!run || !hasHardware.value ? (
        <p class="hint">Train a model or open a checkpoint, then try it here and see what it gets wrong.</p>
      ) : (
        <>
          <p>
            <strong>{run.name}</strong>: {run.model} at {run.preprocessing.size.join('×')},{' '}
            {counted(run.classes.length, 'class', 'classes')}
            {run.training && run.checkpoints.includes('best') && ', as of its best epoch'}.
          </p>
          <Predict key={run.id} run={run} />
          <TaskState task={examining} />
          {examined && isCurrent ? (
            <Report key={run.savedAt} {...examined} />
          ) : (
            <div class="row">
              <button
                type="button"
                disabled={!data.value || examining.activity.value !== null}
                onClick={() => examine(run)}
              >
                Score the validation pictures
              </button>
              {!data.value && <span class="hint">Choose pictures under Data first.</span>}
            </div>
          )}
        </>
      )}
    </Step>
  );
}

export function ShareStep(): JSX.Element {
  const run = shownRun.value;
  return (
    <Step id="share" number={5} title="Share">
      <div class="row">
        <button
          type="button"
          class="primary"
          disabled={!run}
          onClick={() => download(run!, run!.training ? 'last' : 'best')}
        >
          Download checkpoint
        </button>
        {run?.checkpoints.length === 2 && (
          <button type="button" onClick={() => download(run, 'best')}>
            Download best weights
          </button>
        )}
        {run && (
          <button type="button" disabled={isRunning.value} onClick={() => fineTuneFrom(run)}>
            Fine-tune from it
          </button>
        )}
        <FileButton
          label="Open checkpoint"
          accept=".safetensors"
          disabled={isRunning.value}
          onFiles={([file]) => openCheckpoint(file!)}
        />
      </div>
      <TaskState task={sharing} />
      <p class="hint">
        A checkpoint is the run's latest step: <code>tandem predict FILE PICTURE</code> uses it, and{' '}
        <code>tandem train DATA --resume FILE</code> goes on from it. The best weights are smaller, and timm loads them
        as they are.
      </p>
    </Step>
  );
}

import type { JSX } from 'preact';
import { epochsDone } from '../../../src/checkpoint/progress.ts';
import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import { validationTrace } from '../../../src/report/curves.ts';
import { outcomeInWords } from '../../../src/report/run-summary.ts';
import { trainCommand } from '../../../src/settings/arguments.ts';
import { counted, decimal, duration, grouped, percent } from '../../../src/util/format.ts';
import { inWords } from '../../../src/util/wording.ts';
import type { ListedRun } from '../engine/runs.ts';
import type { Status } from '../engine/training.ts';
import { auditing } from '../state/audit.ts';
import { data, opening } from '../state/data.ts';
import { download, isOpen, isResumable, shownRun } from '../state/runs.ts';
import { choice, hasHardware, resumeChanges } from '../state/settings.ts';
import { ask, pending, remarks, resume, start, status, trail, training } from '../state/training.ts';
import { AS_LABELS } from '../state/wording.ts';
import { Curves, EpochTable } from './curves.tsx';
import { Hardware } from './hardware.tsx';
import { Notice, Progress, Step, TaskState } from './parts.tsx';

function storedStatus({ training: saved }: ListedRun): Partial<Status> {
  if (!saved) return {};
  const { settings, progress, data: counts } = saved;
  const { totals, log } = progress;
  const loss = totals.count > 0 ? totals.loss / totals.count : log.at(-1)?.loss;
  return {
    epochs: settings.epochs,
    stepsPerEpoch: stepsPerEpoch(counts.train, settings),
    step: progress.step,
    log,
    loss,
  };
}

function Controls(): JSX.Element {
  const [phase, run] = [status.value?.phase, shownRun.value];
  const isIdle = !phase && [training, opening, auditing].every(({ activity }) => !activity.value) && hasHardware.value;
  const mayResume = isIdle && run !== undefined && isResumable(run, resumeChanges.value) && !run.isLocked;
  const mayStart = isIdle && data.value !== null && !data.value.obstacle && !('error' in choice.value);
  const isPaused = phase === 'paused' && !pending.value;
  return (
    <div class="row">
      <button type="button" class={mayResume ? '' : 'primary'} disabled={!mayStart} onClick={start}>
        Start
      </button>
      <button type="button" disabled={phase !== 'training' || pending.value !== null} onClick={() => ask('pause')}>
        Pause
      </button>
      <button
        type="button"
        class="primary"
        disabled={!isPaused && !mayResume}
        onClick={() => (isPaused ? ask('go') : resume(run!))}
      >
        Resume
      </button>
      <button type="button" disabled={!phase || pending.value === 'stop'} onClick={() => ask('stop')}>
        Stop
      </button>
      <span role="status">{stateInWords()}</span>
    </div>
  );
}

function stateInWords(): string {
  const [phase, run] = [status.value?.phase, shownRun.value];
  const step = run?.training?.progress.step;
  const saved = step === undefined || run?.isUnsaved ? '' : ` Saved at step ${step}.`;
  if (pending.value) return pending.value === 'pause' ? 'Pausing…' : 'Stopping…';
  if (phase) return { preparing: 'Preparing.', training: 'Training.', paused: 'Paused.' }[phase] + saved;
  if (run?.isLocked) return `Another tab is training this run.${saved}`;
  if (run?.training && isResumable(run)) return `Stopped.${saved}`;
  if (!run?.training) return data.value ? '' : 'Choose images first.';
  return outcomeInWords(run.training.progress, run.training.settings);
}

function Standing(now: Partial<Status> & Pick<Status, 'epochs' | 'stepsPerEpoch' | 'step' | 'log'>): JSX.Element {
  const { epochs, stepsPerEpoch: steps, step, log, loss = null, imagesPerSecond, secondsLeft } = now;
  const underWay = trail.value.filter(({ epoch }) => epoch > epochsDone({ log }));
  const { isCrossValidated, valMap, valTop1 = null } = log.at(-1) ?? {};
  const figures = {
    ...(epochs > 0 && {
      Epoch: `${Math.max(1, Math.ceil(step / steps))} / ${epochs}`,
      Step: `${grouped(step)} / ${grouped(epochs * steps)}`,
      Loss: decimal(loss),
    }),
    [`${isCrossValidated ? 'Cross-validated' : 'Validation'} ${valMap === undefined ? 'top-1' : 'mAP'}`]: percent(
      valMap ?? valTop1,
    ),
    'Images/s': (imagesPerSecond || log.at(-1)?.imagesPerSecond)?.toFixed(1) ?? '-',
    'Time left': secondsLeft ? duration(secondsLeft) : '-',
  };
  return (
    <>
      {epochs > 0 && <progress aria-label="Steps done" value={step} max={epochs * steps} />}
      <dl class="figures">
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {epochs > 0 && (
        <Curves
          epochs={epochs}
          traces={[{ label: 'training', rows: [...log, ...underWay] }, validationTrace('validation', log)]}
        />
      )}
      {log.length > 0 && <EpochTable log={log} />}
    </>
  );
}

export function TrainStep(): JSX.Element {
  const run = shownRun.value;
  const now = status.value ?? (run ? storedStatus(run) : {});
  return (
    <Step id="train" number={3} title="Train">
      <Hardware />
      <Controls />
      <TaskState task={training} isQuiet />
      {remarks.value.map(({ type, text }) => (
        <Notice key={text} tone={type === 'note' ? 'info' : 'warning'}>
          {/* The terminal's columns need a font of one width. */}
          <span class="remark">{inWords(text, AS_LABELS).replace(/^ +/gm, '').replace(/ {2,}/, ': ')}</span>
        </Notice>
      ))}
      {run?.training && run.training.settings.epochs > 0 && !status.value && !isResumable(run, resumeChanges.value) && (
        <p class="hint">To train this run further, raise its epochs under Set up, and press Resume.</p>
      )}
      {run?.isUnsaved && (
        <Notice tone="warning">
          <p>
            The browser's storage is full or turned off, so this run would be lost with the tab. Download it, or delete
            other runs to make room.
          </p>
          <button type="button" onClick={() => download(run, run.training ? 'last' : 'best')}>
            Download it now
          </button>
        </Notice>
      )}
      {run?.training && (
        <p class="hint">
          The run <strong>{run.name}</strong>, on {counted(run.training.data.train, 'training image')} of{' '}
          {run.training.data.sources.join(' and ')}
          {Object.keys(run.corrections ?? {}).length > 0 &&
            `, with ${counted(Object.keys(run.corrections!).length, 'correction')}`}
          {data.value && run.origin && !isOpen(run) && '. The images now under Data are others'}.
        </p>
      )}
      {now.step !== undefined && <Standing {...(now as Status)} />}
      {run?.training && (
        <details>
          <summary>This run's settings</summary>
          <p class="hint">
            <code>
              {trainCommand(
                run.training.data.sources[0] ?? run.name,
                run.training.settings,
                undefined,
                run.training.data.sources[1],
              )}
            </code>
          </p>
        </details>
      )}
      {status.value && (
        <div class="activity">
          {now.activity ? <Progress {...now.activity} /> : <p class="hint">On {now.device}</p>}
        </div>
      )}
    </Step>
  );
}

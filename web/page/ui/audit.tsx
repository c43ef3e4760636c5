// The images that an audit doubts, each with a choice of what to do about it.

import type { JSX } from 'preact';
import { counted, grouped } from '../../../src/util/format.ts';
import type { Flagged } from '../engine/audit.ts';
import { audit, auditing, relabel, runAudit } from '../state/audit.ts';
import { correct, corrections, data } from '../state/data.ts';
import { engine } from '../state/engine.ts';
import { hasHardware } from '../state/settings.ts';
import { isRunning } from '../state/training.ts';
import { Gallery } from './galleries.tsx';
import { TaskState } from './parts.tsx';
import { Thumbnail } from './pictures.tsx';

const LEFT_OUT = 'out';
const TITLES = { labels: 'Labels that may be wrong', copies: 'Near copies', outliers: 'Outliers' } as const;

function Choice({ image }: { image: Flagged }): JSX.Element {
  const [{ file, label, reason }, { source, classes }] = [image, data.value!];
  const chosen = corrections.value[file];
  return (
    <>
      <Thumbnail of={{ source, file }} alt={file} />
      <span class="hint">{reason}</span>
      <select
        aria-label={`Label of ${file}`}
        class={chosen === undefined ? undefined : 'changed'}
        value={chosen === null ? LEFT_OUT : (chosen ?? label)}
        onChange={({ currentTarget: { value } }) => relabel(image, value === LEFT_OUT ? null : Number(value))}
      >
        <option value={LEFT_OUT}>Leave out</option>
        {classes.map(({ name }, at) => (
          <option key={at} value={at}>
            {name}
          </option>
        ))}
      </select>
    </>
  );
}

export function Audit(): JSX.Element {
  const [found, isBusy, changes] = [
    audit.value,
    auditing.activity.value !== null,
    Object.keys(corrections.value).length,
  ];
  return (
    <fieldset class="plain" aria-label="Audit" disabled={isRunning.value}>
      {!found && (
        <div class="row">
          <button
            type="button"
            disabled={!hasHardware.value}
            onClick={() => (isBusy ? engine.stopAudit() : runAudit())}
          >
            {isBusy ? 'Cancel the audit' : 'Audit the images'}
          </button>
          <span class="hint">Finds likely wrong labels, near copies and outliers, with a model of 88 MB.</span>
        </div>
      )}
      <TaskState task={auditing} />
      {found &&
        (['labels', 'copies', 'outliers'] as const).map((kind) => (
          <details key={kind} open={kind === 'labels'}>
            <summary>
              {TITLES[kind]}: {found[kind].length > 0 ? grouped(found[kind].length) : 'none'}
            </summary>
            <Gallery items={found[kind]}>{(image) => <Choice image={image} />}</Gallery>
          </details>
        ))}
      {changes > 0 && (
        <div class="row">
          <span role="status">
            {counted(changes, 'image')} relabelled or left out, for new runs in this page. Your files stay as they are.
          </span>
          <button type="button" class="quiet" onClick={() => correct({})}>
            Undo all
          </button>
        </div>
      )}
    </fieldset>
  );
}

// Classes made by hand, from files or the webcam.

import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { counted } from '../../../src/util/format.ts';
import { type HandmadeClass, loadHandmade } from '../../host/data/handmade.ts';
import {
  addClass,
  change,
  classes,
  removals,
  removeClass,
  removePicture,
  saving,
  takeClasses,
  undoRemoval,
} from '../state/handmade.ts';
import { DropZone, FileButton, TaskState } from './parts.tsx';
import { Thumbnail } from './pictures.tsx';
import { type Capture, Webcam } from './webcam.tsx';

const BURST = { pictures: 20, milliseconds: 150 };

function ClassEditor({
  each,
  isFilming,
  onFilm,
}: {
  each: HandmadeClass;
  isFilming: boolean;
  onFilm(): void;
}): JSX.Element {
  const { id, name, pictures } = each;
  const add = (added: Iterable<Blob>): void => change(id, (now) => ({ pictures: [...now.pictures, ...added] }));
  const record = async (capture: Capture, count: number): Promise<void> => {
    for (let taken = 0; taken < count; taken++) {
      const frame = await capture();
      if (!frame) return;
      add([frame]);
      await new Promise((resolve) => setTimeout(resolve, BURST.milliseconds));
    }
  };
  return (
    <DropZone label={name} onDrop={({ files }) => add(files)}>
      <div class="row">
        <input
          aria-label="Class name"
          value={name}
          onInput={({ currentTarget }) => change(id, () => ({ name: currentTarget.value }))}
        />
        <FileButton label="Add images" kind="many" accept="image/*" onFiles={add} />
        <button type="button" aria-pressed={isFilming} onClick={onFilm}>
          Webcam
        </button>
        <button type="button" class="quiet" onClick={() => removeClass(each)}>
          Remove
        </button>
        <span class="hint">{counted(pictures.length, 'image')}</span>
      </div>
      {isFilming && (
        <Webcam>
          {(capture) => (
            <div class="row">
              <button type="button" onClick={() => record(capture, 1)}>
                Take one
              </button>
              <button type="button" onClick={() => record(capture, BURST.pictures)}>
                Take {BURST.pictures}
              </button>
            </div>
          )}
        </Webcam>
      )}
      <div class="strip editable">
        {pictures.map((picture, at) => (
          <button
            key={picture}
            type="button"
            class="bare"
            aria-label={`Remove image ${at + 1} of ${name}`}
            onClick={() => removePicture(each, at)}
          >
            <Thumbnail of={picture} alt="Remove this image" />
          </button>
        ))}
      </div>
    </DropZone>
  );
}

export function Handmade(): JSX.Element {
  const filming = useSignal<string | null>(null);
  const closing = useRef(() => {});
  const isOurs = useSignal(false);
  // One tab edits at a time, since each saves whole classes.
  useEffect(() => {
    const closed = new Promise<void>((close) => {
      closing.current = close;
    });
    void navigator.locks.request('tandem handmade', async () => {
      await saving.attempt('loading', async () => {
        [classes.value, removals.value] = [await loadHandmade(), []];
      });
      while (classes.value.length < 2) addClass();
      isOurs.value = true;
      await closed;
    });
    return () => closing.current();
  }, []);
  if (!isOurs.value) return <p class="hint">Opening your classes. If another tab is editing them, close it first.</p>;
  return (
    <div class="handmade">
      {classes.value.map((each) => {
        const isFilming = filming.value === each.id;
        const onFilm = (): void => {
          filming.value = isFilming ? null : each.id;
        };
        return <ClassEditor key={each.id} each={each} isFilming={isFilming} onFilm={onFilm} />;
      })}
      <TaskState task={saving} isQuiet />
      <div class="row">
        <button type="button" onClick={addClass}>
          Add a class
        </button>
        {removals.value.length > 0 && (
          <button type="button" onClick={undoRemoval}>
            Undo the removal
          </button>
        )}
        <button type="button" class="primary" onClick={takeClasses}>
          Use these classes
        </button>
        <span class="hint">Twenty or more varied images a class work well. They are kept in this browser.</span>
      </div>
    </div>
  );
}

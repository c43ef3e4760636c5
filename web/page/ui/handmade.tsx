// Classes made by hand, from files or the webcam.

import { signal, useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { counted } from '../../../src/util/format.ts';
import {
  deleteHandmadeClass,
  type HandmadeClass,
  loadHandmade,
  openHandmade,
  saveHandmadeClass,
} from '../../host/data/handmade.ts';
import { chooseData } from '../state/data.ts';
import { Task } from '../state/task.ts';
import { DropZone, FileButton, TaskState } from './parts.tsx';
import { Thumbnail } from './pictures.tsx';
import { type Capture, Webcam } from './webcam.tsx';

const SHOWN = 12;
const BURST = { pictures: 20, milliseconds: 150 };

const classes = signal<readonly HandmadeClass[]>([]);
const saving = new Task();

function change(id: string, edit: (each: HandmadeClass) => Partial<HandmadeClass>): void {
  classes.value = classes.value.map((each) => (each.id === id ? { ...each, ...edit(each) } : each));
  const changed = classes.value.find((each) => each.id === id);
  if (changed) void saving.attempt('saving', () => saveHandmadeClass(changed));
}

/** Saved at once, since classes open again in the order in which they were first saved. */
function addClass(): void {
  const added = { id: crypto.randomUUID(), name: `Class ${classes.value.length + 1}`, pictures: [] };
  classes.value = [...classes.value, added];
  void saving.attempt('saving', () => saveHandmadeClass(added));
}

function removeClass({ id, name, pictures }: HandmadeClass): void {
  if (pictures.length > 0 && !confirm(`Remove ${name} and its ${counted(pictures.length, 'image')}?`)) return;
  classes.value = classes.value.filter((each) => each.id !== id);
  void saving.attempt('saving', () => deleteHandmadeClass(id));
}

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
  const remove = (picture: Blob): void =>
    change(id, (now) => ({ pictures: now.pictures.filter((other) => other !== picture) }));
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
      <div class="strip">
        {pictures.slice(-SHOWN).map((picture, at) => (
          <button
            key={pictures.length - Math.min(SHOWN, pictures.length) + at}
            type="button"
            class="bare"
            onClick={() => remove(picture)}
          >
            <Thumbnail of={picture} alt={`Remove this image of ${name}`} />
          </button>
        ))}
      </div>
    </DropZone>
  );
}

export function Handmade({ onUsed }: { onUsed(): void }): JSX.Element {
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
        classes.value = await loadHandmade();
      });
      while (classes.value.length < 2) addClass();
      isOurs.value = true;
      await closed;
    });
    return () => closing.current();
  }, []);
  const use = (): Promise<void> =>
    chooseData(async () => {
      const opened = await openHandmade(classes.value);
      onUsed();
      return opened;
    });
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
        <button type="button" class="primary" onClick={use}>
          Use these classes
        </button>
        <span class="hint">Twenty or more varied images a class work well. They are kept in this browser.</span>
      </div>
    </div>
  );
}

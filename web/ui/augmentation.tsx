import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Picture } from '../../src/augment/picture.ts';
import type { Settings } from '../../src/train/settings.ts';
import { data } from '../state/data.ts';
import { engine } from '../state/engine.ts';
import { PictureView } from './pictures.tsx';

const VIEWS = 8;
/** A larger input looks no different in a thumbnail. */
const MOST_SIDE = 128;

/** What training sees of one picture, under the settings as they are now. */
export function Augmentation({ settings }: { settings: Settings }): JSX.Element {
  const draw = useSignal(0);
  const preview = useSignal<{ file: string; views: Picture[] } | null>(null);
  useEffect(() => {
    let isCurrent = true;
    const shrink = Math.min(1, MOST_SIDE / Math.max(...settings.size));
    const shrunk = (sides: Settings['size']): Settings['size'] =>
      sides.map((side) => Math.ceil(side * shrink)) as Settings['size'];
    const sizes = { size: shrunk(settings.size), resize: settings.resize && shrunk(settings.resize) };
    void engine.previewAugmentation({ ...settings, ...sizes }, draw.value, VIEWS).then((made) => {
      if (isCurrent) preview.value = made;
    });
    return () => {
      isCurrent = false;
    };
  }, [settings, data.value, draw.value]);
  return (
    <div class="preview">
      <div class="row">
        <h3>What training sees</h3>
        <button type="button" class="quiet" onClick={() => draw.value++}>
          Another picture
        </button>
      </div>
      <div class="strip">
        {preview.value?.views.map((view, at) => (
          <PictureView key={at} picture={view} label={`A random crop of ${preview.value!.file}`} />
        ))}
      </div>
    </div>
  );
}

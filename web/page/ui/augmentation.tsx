import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { PreviewRow } from '../../../src/report/preview.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import { data } from '../state/data.ts';
import { engine } from '../state/engine.ts';
import { PictureView } from './pictures.tsx';

const THUMBNAILS = { draws: 8, mostSide: 128 };
/** Shifts and borders are in pixels, so views are made at the input's size. Beyond this, that would take too long. */
const MOST_INPUT_SIDE = 512;

function affordable(settings: Settings): Settings {
  const shrink = Math.min(1, MOST_INPUT_SIDE / Math.max(...settings.size));
  const shrunk = (sides: Settings['size']): Settings['size'] =>
    sides.map((side) => Math.ceil(side * shrink)) as Settings['size'];
  const { size, resize, cropPadding } = settings;
  const sizes = { size: shrunk(size), resize: resize && shrunk(resize), evalSize: null };
  return { ...settings, ...sizes, cropPadding: Math.round(cropPadding * shrink) };
}

/** What training sees of one image, under the settings as they are now. */
export function Augmentation({ settings }: { settings: Settings }): JSX.Element {
  const draw = useSignal(0);
  const preview = useSignal<PreviewRow | undefined>(undefined);
  useEffect(() => {
    let isCurrent = true;
    void engine.previewAugmentation(affordable(settings), draw.value, THUMBNAILS).then((made) => {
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
          Another image
        </button>
      </div>
      <div class="strip">
        {preview.value?.draws.map((view, at) => (
          <PictureView key={at} picture={view} label={`A random crop of ${preview.value!.file}`} />
        ))}
      </div>
      {preview.value?.draws.some(({ partner }) => partner) && (
        <span class="hint">Mixup and CutMix bring in a second image, and its label in the same share.</span>
      )}
    </div>
  );
}

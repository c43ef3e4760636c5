import { useSignal } from '@preact/signals';
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { HOW_TO_ALLOW_CANVAS, isCanvasReadable } from '../../host/canvas.ts';
import { Notice } from './parts.tsx';

/** Gives the frame that is showing, or null before the first. */
export type Capture = () => Promise<Blob | null>;

/** The camera is on for as long as this is shown. */
export function Webcam({ children }: { children(capture: Capture): ComponentChildren }): JSX.Element {
  const video = useRef<HTMLVideoElement>(null);
  const failure = useSignal<string | null>(null);
  useEffect(() => {
    if (!isCanvasReadable()) {
      failure.value = `This browser hides a canvas's pixels, and the webcam's images pass through one. ${HOW_TO_ALLOW_CANVAS}.`;
      return;
    }
    const stream = navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
    stream.then(
      (opened) => video.current && Object.assign(video.current, { srcObject: opened }),
      ({ name }: DOMException) => {
        failure.value =
          name === 'NotAllowedError'
            ? "The browser may not use the camera. Allow it in this site's settings, beside the address."
            : 'No camera could be started. Connect one, or close the program that is using it.';
      },
    );
    return () =>
      void stream.then(
        (opened) => opened.getTracks().map((track) => track.stop()),
        () => {},
      );
  }, []);

  const capture: Capture = async () => {
    if (!video.current?.videoWidth) return null;
    const canvas = new OffscreenCanvas(video.current.videoWidth, video.current.videoHeight);
    canvas.getContext('2d')!.drawImage(video.current, 0, 0);
    return canvas.convertToBlob({ type: 'image/jpeg', quality: 0.9 });
  };
  if (failure.value) return <Notice tone="error">{failure.value}</Notice>;
  return (
    <div class="webcam">
      <video ref={video} autoplay muted playsInline aria-label="Webcam" />
      {children(capture)}
    </div>
  );
}

import type { JSX } from 'preact';
import icon from '../icon.svg';
import { fatal } from '../state/engine.ts';
import { DataStep } from './data-step.tsx';
import { Notice } from './parts.tsx';
import { ShareStep, UnderstandStep } from './result-steps.tsx';
import { RunsList } from './runs-list.tsx';
import { SetupStep } from './setup-step.tsx';
import { TrainStep } from './train-step.tsx';

const LINKS = {
  data: 'Data',
  'set-up': 'Set up',
  train: 'Train',
  understand: 'Understand',
  share: 'Share',
  runs: 'Runs',
};

// A file dropped beside its zone would replace the page, and end a run.
for (const type of ['dragover', 'drop']) addEventListener(type, (event) => event.preventDefault());

export function App(): JSX.Element {
  return (
    <>
      <header>
        <h1>
          <img src={icon} alt="" />
          Tandem
        </h1>
        <nav aria-label="Steps">
          {Object.entries(LINKS).map(([id, title]) => (
            <a key={id} href={`#${id}`}>
              {title}
            </a>
          ))}
        </nav>
      </header>
      <main>
        <p class="tagline">Train an image classifier in this tab. Your images never leave this machine.</p>
        {fatal.value ? (
          <Notice tone="error">{fatal.value}</Notice>
        ) : (
          <>
            <DataStep />
            <SetupStep />
            <TrainStep />
            <UnderstandStep />
            <ShareStep />
            <RunsList />
          </>
        )}
      </main>
    </>
  );
}

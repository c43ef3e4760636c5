import { render } from 'preact';
import { reloadsForThreads } from './state/isolation.ts';
import { restoreRun, watchRuns } from './state/runs.ts';
import { App } from './ui/app.tsx';
import './style.css';

if (!(await reloadsForThreads().catch(() => false))) {
  render(<App />, document.body);
  watchRuns();
  void restoreRun();
}

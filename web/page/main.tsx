import { render } from 'preact';
import { restoreRun, watchRuns } from './state/runs.ts';
import { App } from './ui/app.tsx';
import './style.css';

render(<App />, document.body);
watchRuns();
void restoreRun();

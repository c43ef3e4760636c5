import type { JSX } from 'preact';
import { epochsDone } from '../../../src/checkpoint/progress.ts';
import { validationTrace } from '../../../src/report/curves.ts';
import type { PageData } from '../../../src/report/page-data.ts';
import { counted, decimal, grouped, percent } from '../../../src/util/format.ts';
import { Curves, EpochTable } from '../ui/curves.tsx';
import { Findings } from '../ui/findings.tsx';
import { Notice, Step } from '../ui/parts.tsx';

function Summary({ checkpoint, model, size, data, metrics, unreadable, thresholds }: PageData): JSX.Element {
  const figures = [
    ['Images', grouped(metrics.count)],
    ['Loss', decimal(metrics.loss)],
    ...(thresholds ? [] : [['Top-1', percent(metrics.top1)]]),
    ...(thresholds || metrics.top5 === null ? [] : [['Top-5', percent(metrics.top5)]]),
  ];
  return (
    <section class="step">
      <h1>
        {model} at {size.join('×')}
      </h1>
      <p>
        <code>{checkpoint}</code> on <code>{data}</code>
      </p>
      <dl class="figures">
        {figures.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {unreadable > 0 && <Notice tone="warning">Skipped as unreadable: {counted(unreadable, 'image')}.</Notice>}
    </section>
  );
}

export function ReportPage(page: PageData): JSX.Element {
  const { log, classes, isHeldOut, thresholds } = page;
  const verdicts = page.verdicts.map(([file, label, predicted, probability, tags]) => ({
    file,
    label,
    predicted,
    probability,
    tags,
  }));
  const thumbnails = new Map(page.thumbnails);
  const pictureOf = (file: string): JSX.Element => (
    <span class="thumbnail" title={file}>
      {thumbnails.has(file) ? <img src={thumbnails.get(file)} alt={file} /> : <span class="hint">{file}</span>}
    </span>
  );
  return (
    <>
      <Summary {...page} />
      {epochsDone({ log }) > 0 && (
        <Step id="training" title="Training">
          <Curves
            epochs={epochsDone({ log })}
            traces={[{ label: 'training', rows: log }, validationTrace('validation', log)]}
          />
          <EpochTable log={log} />
        </Step>
      )}
      <Step id="findings" title="Right and wrong">
        <Findings
          verdicts={verdicts}
          classes={classes}
          isHeldOut={isHeldOut}
          thresholds={thresholds}
          pictureOf={pictureOf}
        />
      </Step>
    </>
  );
}

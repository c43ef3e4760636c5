import { describeWith } from '../../support/needs.ts';
import { testDecoding } from './harness/decoding.ts';
import { useTab } from './harness/tab.ts';

describeWith(['browser'], 'decoding in Chromium', () => {
  const tab = useTab();
  testDecoding((...given) => tab.page.evaluate(...given));
});

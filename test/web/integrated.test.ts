import { expect, test } from 'vitest';
import { otherGpuAdvice } from '../../web/host/integrated.ts';

const CHROME = 'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36';
const LAPTOP = { vendor: 'intel', architecture: 'gen-12lp' };

test.each([
  [LAPTOP, CHROME, /^This is an integrated GPU.* chrome:\/\/flags\/#force-high-performance-gpu/],
  [{ vendor: 'intel', architecture: 'xe-2lpg' }, `${CHROME} Edg/140.0.0.0`, / edge:\/\/flags/],
  [{ vendor: 'amd', architecture: 'rdna-3' }, CHROME, /^This may be an integrated GPU/],
])('on Windows, %j is told how to get the other GPU', (info, browser, advice) => {
  expect(otherGpuAdvice(info, browser)).toMatch(advice);
});

test.each([
  [{ vendor: 'nvidia', architecture: 'ampere' }, CHROME],
  [{ vendor: 'intel', architecture: 'xe-2hpg' }, CHROME],
  [LAPTOP, CHROME.replace('Windows NT 10.0; Win64; x64', 'X11; Linux x86_64')],
  [LAPTOP, 'Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:143.0) Gecko/20100101 Firefox/143.0'],
])('%j in %s is told nothing', (info, browser) => {
  expect(otherGpuAdvice(info, browser)).toBeUndefined();
});

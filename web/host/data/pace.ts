const SLICE_MS = 15;

/** Not a timer, which a hidden tab would hold back. */
function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}

/** A long loop that lets the page draw and answer in between. */
export async function inSlices(
  count: number,
  step: (index: number) => void,
  onShare: (share: number) => void = () => {},
): Promise<void> {
  let start = performance.now();
  for (let index = 0; index < count; index++) {
    step(index);
    if (index % 64 > 0 || performance.now() - start < SLICE_MS) continue;
    onShare(index / count);
    await nextTask();
    start = performance.now();
  }
  onShare(1);
}

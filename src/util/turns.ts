type InTurn = <Result>(work: () => Promise<Result>) => Promise<Result>;

/** Gives a function that starts each piece of work once those before it have settled. */
export function oneAtATime(): InTurn {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = last.then(work);
    last = result.catch(() => {});
    return result;
  };
}

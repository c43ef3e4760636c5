// The core speaks of flags and commands. The page has controls, and labels settings with the flags' words.

/** A test finds each among the core's messages, so that none is left behind when one changes. */
export const REWORDINGS: readonly (readonly [RegExp, string])[] = [
  [/Add --pretrained or --init FILE/, 'Choose pretrained weights or a file, or train everything'],
  [/Add --freeze \S+ or leave it out/, 'Train the head only, or turn it off'],
  [/--freeze (would keep .*)Name an earlier layer/, 'Freezing so much $1Train more layers'],
  [/or give --init (.*)\.$/, 'or other first weights: random ones, or $1.'],
  [/Start from --pretrained/, 'Choose pretrained weights'],
  [/"tandem models" lists them all/, 'Choose one from the list'],
  [/"tandem data" lists them all/, '"Check every picture", under Data, lists them'],
  [/Name its model with --model/, 'Choose its model under Set up'],
  [/ in "tandem models"/, ''],
  [/([Uu])se --model (\S+)\.$/, '$1se the model $2.'],
  [/Give --resize (\S+), or make another with .*"/, 'Set resize to $1 under More settings, or choose another'],
  [
    /Give --root the folder that its paths start from, or put the list in that folder/,
    'Put the list in the folder that its paths start from, and choose that',
  ],
  [/another --backend/, 'the CPU'],
];

export function inPageTerms(message: string): string {
  // The settings lie in the address, but the user typed them into fields.
  const bare = message.replace(/^The address: /, '');
  return REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), bare).replace(
    /(?<=^|\s)--([a-z-]+)/g,
    (_, flag: string) => flag.replaceAll('-', ' '),
  );
}

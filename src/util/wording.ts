// Messages are data until a front end shows them, since each has its own name for an option.

type OptionValue = string | number | boolean | null | readonly number[];

/** A setting, or another option of a request. */
export interface Mention {
  readonly option: string;
  readonly value?: OptionValue;
}

/** Advice that differs in kind, such as a command to run or a button to press. */
interface Alternatives {
  readonly usually: Text;
  readonly library?: Text;
  readonly page?: Text;
}

export type Text = string | number | Mention | Alternatives | readonly Text[];

export interface Wording {
  readonly frontEnd?: 'library' | 'page';
  option(mention: Mention): string;
}

export function option(name: string, value?: OptionValue): Mention {
  return { option: name, value };
}

/** The tag for a template that holds any `Text`. */
export function say(words: TemplateStringsArray, ...parts: Text[]): Text {
  return words.flatMap((word, index) => [word, parts[index] ?? '']);
}

export function separated(parts: readonly Text[], separator: string): Text {
  return parts.map((part, index) => [index > 0 ? separator : '', part]);
}

export function inWords(text: Text, wording: Wording): string {
  if (typeof text !== 'object') return String(text);
  if ('option' in text) return wording.option(text);
  if ('usually' in text) return inWords((wording.frontEnd && text[wording.frontEnd]) ?? text.usually, wording);
  return text.map((part) => inWords(part, wording)).join('');
}

/** How null is written in a flag or an address. */
export const NONE = 'none';

export function kebabCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function flagOf(name: string): string {
  return `--${kebabCase(name)}`;
}

/** As it is typed in a flag or a field. A list is a height and a width. */
export function typedValue(value: OptionValue): string {
  return Array.isArray(value) ? value.join('x') : String(value ?? NONE);
}

export const AS_FLAGS: Wording = {
  option({ option: name, value = true }) {
    return typeof value === 'boolean' ? flagOf(value ? name : `no-${name}`) : `${flagOf(name)} ${typedValue(value)}`;
  },
};

export const AS_OPTIONS: Wording = {
  frontEnd: 'library',
  option: ({ option: name, value }) => (value === undefined ? `"${name}"` : `{ ${name}: ${JSON.stringify(value)} }`),
};

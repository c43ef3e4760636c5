// A class's or a file's name must not steer the terminal that shows it.

/** Control characters but the line feed, and those that turn the text around. */
const STEERING = /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu;

export function printable(text: string): string {
  return text.replace(STEERING, '\uFFFD');
}

/** `JSON.stringify` leaves some of them as they are. Escaped, they mean the same to a program. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value).replace(STEERING, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

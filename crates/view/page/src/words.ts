// How things are put into words.

import type { Frame } from "./api";

/** Control characters but the tab, and those that reorder or break a line. */
const ACTIVE = /(?!\t)[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Recorded text, with escapes for all that would not be seen as it is. */
export function inert(text: string): string {
  return text.replace(ACTIVE, (character) => {
    const code = character.charCodeAt(0);
    const short = { 10: "\\n", 13: "\\r", 27: "\\e" }[code];
    return short ?? `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString("en-US")} ${number === 1 ? one : many}`;
}

const UNITS = ["ns", "µs", "ms", "s"];

/** Nanoseconds, in the unit that suits `scale`, and with the digits that tell `step` apart. */
export function time(value: number, step = value / 100, scale = value): string {
  const unit = Math.min(Math.floor(Math.log10(Math.max(scale, 1)) / 3), 3);
  const digits = Math.max(3 * unit - Math.floor(Math.log10(Math.max(step, 1))), 0);
  return `${(value / 1000 ** unit).toFixed(digits)} ${UNITS[unit]}`;
}

/** Threads are numbered as gdb and `explore` do: from 1 in each process, as they start. */
export function threadName(number: number, name: string | null): string {
  return name === null ? `thread ${number}` : `thread ${number} · ${name}`;
}

export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function where({ file, line, module, offset }: Frame): string {
  if (file !== null) return `${fileName(file)}:${line}`;
  return module === null ? offset : `${module}+${offset}`;
}

// A little colour for one line of C, C++, Rust or Go. It knows nothing of the lines before.

import { make } from "../dom";

const KEYWORDS = `as async await break case catch chan class const continue default defer do else
  enum extern fn for func go goto if impl import in inline let loop match mod move mut namespace
  new package pub range return select sizeof static struct switch template throw trait try type
  typedef union unsafe use using var volatile where while`.split(/\s+/);

const KINDS = {
  comment: String.raw`\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\s.*|\/|$)`,
  literal: String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*`,
  keyword: String.raw`^\s*#\s*\w+|\b(?:${KEYWORDS.join("|")})\b`,
};
const TOKEN = new RegExp(
  Object.values(KINDS)
    .map((it) => `(${it})`)
    .join("|"),
  "g",
);

export function colour(line: string): (Node | string)[] {
  const parts: (Node | string)[] = [];
  let end = 0;
  for (const match of line.matchAll(TOKEN)) {
    const kind = Object.keys(KINDS).find((_, index) => match[index + 1] !== undefined);
    parts.push(line.slice(end, match.index), make("span", kind ?? "", match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}

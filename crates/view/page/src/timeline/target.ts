// What lies at a point of the timeline: its words, and where a click on it goes.

import type { Query } from "../api";
import { time } from "../words";
import { type Pin, pins } from "./marks";
import type { Sight } from "./paint";
import { ROW, RULER, type Row } from "./rows";
import { type Bar, barsOf } from "./tiles";

/** How many pixels from a mark still count as on it. */
const REACH = 7;
/** How many of the marks that another covers are named with it. */
const COVERED = 3;

export interface Target {
  /** A title, and lines under it. */
  words: string[];
  go: Query;
}

function doing(bar: Bar, call: string | undefined): string {
  const length = time(bar.end - bar.start);
  if (bar.isMixed)
    return `Runs for about ${Math.round(100 * Math.min(bar.running, 1))}% of ${length}`;
  if (bar.waiting > 0) return `Waits for ${length}${call ? ` in ${call}` : ""}`;
  return `Runs for ${length}${call ? `, up to ${call}` : ""}`;
}

function title({ heading, lane }: Row): string[] {
  if (heading) return [`Process ${heading.pid}: ${heading.command}`, heading.fate];
  return [`Thread ${lane?.number}, id ${lane?.thread}`, ...(lane?.name ? [lane.name] : [])];
}

function caption(pin: Pin): string {
  const name = { note: `Note ${pin.label}: `, failure: "Failure: ", signal: "", checkpoint: "" };
  return name[pin.kind] + pin.text;
}

export function targetAt(sight: Sight, x: number, y: number): Target | null {
  const { view, tiles } = sight;
  const index = Math.floor((y - RULER + sight.scroll) / ROW);
  const row = y < RULER ? undefined : sight.rows.find((it) => it.index === index);
  const owner = row && { process: row.process, thread: row.lane?.thread };
  if (x < view.left) {
    return row ? { words: title(row), go: { ...owner, time: sight.now.time ?? 0 } } : null;
  }
  const distance = (pin: Pin) => Math.abs(view.x(pin.time) - x);
  const near = (row ? pins(row, tiles) : y < RULER ? sight.flags : []).filter(
    (it) => distance(it) <= REACH,
  );
  // Of those in one place, the last is on top.
  const [pin, ...covered] = near.reverse().sort((a, b) => distance(a) - distance(b));
  if (pin) {
    const others = [...new Set(covered.map(caption))].slice(0, COVERED);
    const words = [caption(pin), `at ${pin.moment}`, ...others.map((it) => `Also here: ${it}`)];
    return { words, go: { at: pin.moment } };
  }
  const at = Math.max(Math.round(view.time(x)), 0);
  const when = `at ${time(at, view.length / view.width, view.to)}`;
  const tile = row?.lane && tiles.near.get(row.lane.id);
  const [bar] = tile ? barsOf(tile, at, at) : [];
  const words = bar ? [doing(bar, tiles.calls.get(bar.call)), when] : [when];
  return { words, go: { ...owner, time: at } };
}

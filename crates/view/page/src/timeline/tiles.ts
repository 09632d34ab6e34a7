// Pictures of lanes, a little wider than the view. No frame waits for one: until it has come, the
// last is drawn stretched, and beside it the last of the whole recording.

import { type Picture, get } from "../api";
import { oneAtATime } from "../pace";
import type { Viewport } from "./viewport";

/** Pixels to a column. */
const COLUMN = 2;
/** By how much a tile may be stretched or squeezed before another is fetched. */
const TOLERANCE = 1.25;
const MAX_KEPT = 1024;
const MAX_LANES = 256;

export interface Tile extends Picture {
  from: number;
  to: number;
  /** The time that a pixel stood for. */
  scale: number;
  /** How many events had been read. */
  events: number;
}

export class Tiles {
  readonly near = new Map<number, Tile>();
  readonly whole = new Map<number, Tile>();
  readonly calls = new Map<number, string>();
  private wanted = { ids: [] as number[], events: 0, end: 0 };

  constructor(
    private readonly view: Viewport,
    private readonly onFetched: () => void,
  ) {}

  /** Returns whether these lanes have pictures that suit the view, and else fetches them. */
  want(ids: number[], events: number, end: number): boolean {
    this.wanted = { ids, events, end };
    const isReady = ids.every((id) => this.suits(this.near.get(id)));
    if (!isReady) this.fetch();
    return isReady;
  }

  private suits(tile: Tile | undefined): boolean {
    const { from, to, length, width } = this.view;
    if (tile?.events !== this.wanted.events) return false;
    const stretch = Math.abs(Math.log(tile.scale / (length / width)));
    return tile.from <= Math.max(from, 0) && to <= tile.to && stretch < Math.log(TOLERANCE);
  }

  private readonly fetch = oneAtATime(async () => {
    const { view } = this;
    const { events, end } = this.wanted;
    const ids = this.wanted.ids.filter((id) => !this.suits(this.near.get(id))).slice(0, MAX_LANES);
    if (ids.length === 0) return;
    const from = Math.max(Math.floor(view.from - view.length / 2), 0);
    const to = Math.ceil(view.to + view.length / 2);
    const scale = view.length / view.width;
    const columns = Math.ceil((to - from) / scale / COLUMN);
    const { lanes, calls } = await get("lanes", { ids: ids.join(), from, to, columns });
    for (const [number, name] of Object.entries(calls)) this.calls.set(Number(number), name);
    ids.forEach((id, index) => {
      const tile = { bars: [], signals: [], ...lanes[index], from, to, scale, events };
      for (const kept of from === 0 && to >= end ? [this.near, this.whole] : [this.near]) {
        kept.delete(id);
        kept.set(id, tile);
        if (kept.size > MAX_KEPT) kept.delete(kept.keys().next().value ?? id);
      }
    });
    this.onFetched();
  });
}

export interface Bar {
  start: number;
  end: number;
  /** From 0 to 1. */
  running: number;
  waiting: number;
  /** Whether it stands for several slices. */
  isMixed: boolean;
  /** The number of the call that it waits in or ends with, if that is not negative. */
  call: number;
}

/** The bars of `tile` that reach between two times. */
export function* barsOf({ bars }: Tile, from: number, to: number): Generator<Bar> {
  const at = (index: number) => bars[index] ?? 0;
  for (let first = 0; first < bars.length && at(first) <= to; first += 5) {
    const [start, end, call] = [at(first), at(first + 1), at(first + 4)];
    if (end < from) continue;
    yield {
      start,
      end,
      running: at(first + 2) / 8,
      waiting: at(first + 3) / 8,
      isMixed: call === -2,
      call,
    };
  }
}

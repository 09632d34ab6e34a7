// What all parts of the page show.

import { type Answer, type Scene, type Summary, Superseded } from "./api";

export class Cell<T> {
  private readonly watchers: ((value: T) => void)[] = [];

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const watcher of this.watchers) watcher(value);
  }

  /** Calls `watcher` with each later value, but for null. */
  watch(watcher: (value: NonNullable<T>) => void): void {
    this.watchers.push((value) => value != null && watcher(value));
  }
}

export const summary = new Cell<Summary | null>(null);
export const scene = new Cell<Scene | null>(null);
/** When the scene is. It follows the scene, and gets better as more is read. */
export const place = new Cell<Answer<"place"> | null>(null);
export const isMoving = new Cell(false);
export const trouble = new Cell("");

export function report(error: unknown): void {
  if (!(error instanceof Superseded)) {
    trouble.set(error instanceof Error ? error.message : String(error));
  }
}

// Moves to other moments. A jump cancels the move under way, and a step waits for it.

import { readAddress, writeAddress } from "./address";
import { type Query, Superseded, get, post } from "./api";
import { oneAtATime } from "./pace";
import { isMoving, place, report, scene, trouble } from "./state";

export type Stride = "instruction" | "into" | "over" | "out";

/** A key that is held down doesn't run far ahead of what is shown. */
const MAX_WAITING = 4;

let latest = 0;
let waiting: (() => void)[] = [];

async function move(path: "go" | "step", query: Query, isJump: boolean): Promise<void> {
  const number = ++latest;
  trouble.set("");
  isMoving.set(true);
  try {
    // Requests can overtake one another, so that an older one cancels the latest.
    const arrived = await post(path, query).catch((error: unknown) => {
      if (error instanceof Superseded && number === latest) return post(path, query);
      throw error;
    });
    if (number !== latest) return;
    writeAddress(arrived, isJump);
    scene.set(arrived);
    refreshPlace();
  } catch (error) {
    if (number !== latest) return;
    waiting = [];
    report(error);
  }
  const next = waiting.shift();
  if (next) next();
  else isMoving.set(false);
}

function inTurn(begin: () => void): void {
  if (!scene.value) return;
  if (!isMoving.value) begin();
  else if (waiting.length < MAX_WAITING) waiting.push(begin);
}

function here(): Query {
  const { moment, thread, frame } = scene.value ?? {};
  return { at: moment, thread, frame };
}

export function go(query: Query, isJump = true): void {
  waiting = [];
  void move("go", { process: scene.value?.process, ...query }, isJump);
}

export function goToAddress(): void {
  go(readAddress(), false);
}

/** Stays at this moment, and looks at another thread or frame. */
export function look(query: Query): void {
  go({ ...here(), ...query }, false);
}

export function step(stride: Stride, back: boolean): void {
  inTurn(() => void move("step", { ...here(), stride, back }, false));
}

/** Goes to the next event of this log, or to the last before now. */
export function stepEvent(back: boolean): void {
  inTurn(() => {
    const [, log, event, rest] = /^(\d+):(\d+)(.*)/.exec(scene.value?.moment ?? "") ?? [];
    const wanted = Math.max(Number(event) + (back ? (rest ? 0 : -1) : 1), 0);
    void move("go", { at: `${log}:${wanted}` }, false);
  });
}

export function stop(): void {
  if (!isMoving.value) return;
  latest++;
  waiting = [];
  isMoving.set(false);
  post("stop").catch(report);
}

export const refreshPlace = oneAtATime(async () => {
  const at = scene.value?.moment;
  const found = at === undefined ? null : await get("place", { at });
  if (at === scene.value?.moment) place.set(found);
});

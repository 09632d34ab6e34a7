// Ways to do a thing no more often than is of use.

import { report } from "./state";

/** Calls that come while `work` is under way make one more after it. */
export function oneAtATime(work: () => Promise<void>): () => void {
  let [isBusy, isDue] = [false, false];
  const run = async () => {
    for (isBusy = true; isDue;) {
      isDue = false;
      await work().catch(report);
    }
    isBusy = false;
  };
  return () => {
    isDue = true;
    if (!isBusy) void run();
  };
}

/** Calls make one, before the next frame. */
export function onceAFrame(work: () => void): () => void {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      work();
    });
  };
}

/** Repeats `work` while it returns true: soon at first, and never for most of the time. */
export async function poll(work: () => Promise<boolean>): Promise<void> {
  for (let pause = 30; ; pause = Math.min(pause * 1.5, 400)) {
    const began = performance.now();
    if (!(await work().catch(report))) return;
    const rest = Math.max(pause, Math.min(2 * (performance.now() - began), 2000));
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}

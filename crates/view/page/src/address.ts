// The moment in the URL, as in `#at=1:42+7@401a2c&thread=512&frame=1`.

import type { Query, Scene } from "./api";

/** A moment's `+` is no space here, so that it can be pasted as it is. */
export function readAddress(): Query {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  return { at: given.get("at"), thread: given.get("thread"), frame: given.get("frame") };
}

/** A jump can be undone with the browser's Back. Steps would crowd its list. */
export function writeAddress({ moment, thread, frame }: Scene, isJump: boolean): void {
  const hash = `#at=${moment}&thread=${thread}&frame=${frame}`;
  if (hash !== location.hash) history[isJump ? "pushState" : "replaceState"](null, "", hash);
}

// The current moment: its token, what happened at it, and the command that debugs it.

import { get } from "../api";
import { byId, make } from "../dom";
import { oneAtATime } from "../pace";
import { isMoving, place, scene, summary, trouble } from "../state";
import { go, stop } from "../travel";
import { inert, time } from "../words";

/** A move that takes fewer milliseconds is not announced. */
const BLINK = 250;

const input = byId<HTMLInputElement>("moment");
let event = { moment: "", text: "" };
let isSlow = false;

function showStatus(): void {
  const at = place.value?.time;
  const when = at == null ? "" : time(at, 1000, Math.max(at, 1e6));
  const what = event.moment === scene.value?.moment ? event.text : "";
  const notice = isSlow ? "Replaying…" : trouble.value || scene.value?.notice;
  const status = byId("status");
  status.className = !isSlow && trouble.value ? "bad" : "";
  if (notice) status.replaceChildren(inert(notice));
  else status.replaceChildren(make("span", "faint", when), make("code", "", inert(what)));
  status.title = inert(notice || what);
  byId("stop").hidden = !isSlow;
}

const describeEvent = oneAtATime(async () => {
  const moment = scene.value?.moment ?? "";
  if (moment === event.moment || !/^\d+:\d+$/.test(moment)) return;
  event = { moment, text: (await get("event", { at: moment })) ?? "" };
  showStatus();
});

export function askMoment(): void {
  input.select();
  input.focus();
}

export function copyCommand(): void {
  const say = (words: string) => (byId("copy").textContent = words);
  navigator.clipboard.writeText(byId("debug").textContent).then(
    () => {
      say("Copied");
      setTimeout(say, 1500, "Copy");
    },
    () => getSelection()?.selectAllChildren(byId("debug")),
  );
}

export function showControls(): void {
  byId("go").onsubmit = (submitted) => {
    submitted.preventDefault();
    go({ at: input.value.trim() });
    input.blur();
  };
  input.title = "A moment, start, end, failure, a note's number or a time (g)";
  byId("stop").onclick = stop;
  byId("copy").onclick = copyCommand;
  scene.watch(({ moment }) => {
    if (document.activeElement !== input) input.value = moment;
    byId("debug").textContent = byId("debug").title = `${summary.value?.debug} --at ${moment}`;
    describeEvent();
    showStatus();
  });
  let timer = 0;
  isMoving.watch((is) => {
    document.body.ariaBusy = String(is);
    clearTimeout(timer);
    isSlow &&= is;
    const announce = () => {
      isSlow = true;
      showStatus();
    };
    if (is) timer = setTimeout(announce, BLINK);
    showStatus();
  });
  place.watch(showStatus);
  trouble.watch(showStatus);
}

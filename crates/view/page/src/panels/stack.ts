// The threads of the current process, and the frames of one.

import type { Frame } from "../api";
import { byId, make } from "../dom";
import { List } from "../list";
import { scene, summary } from "../state";
import { look } from "../travel";
import { inert, threadName, where } from "../words";

/** Looks at the frame that is so many further out. */
export function moveFrame(by: number): void {
  const frame = (scene.value?.frame ?? 0) + by;
  if (scene.value?.frames[frame]) look({ frame });
}

export function moveThread(by: number): void {
  const { threads = [], thread = 0 } = scene.value ?? {};
  const next = threads.at((threads.indexOf(thread) + by) % threads.length);
  if (next !== undefined) look({ thread: next, frame: null });
}

function showThreads(): void {
  if (!scene.value) return;
  const { process, threads, thread } = scene.value;
  const lanes = summary.value?.lanes.filter((lane) => lane.process === process) ?? [];
  const known = new Map(lanes.map((lane, index) => [lane.thread, { ...lane, number: index + 1 }]));
  const options = threads.map((id) => {
    const lane = known.get(id);
    const name = lane ? threadName(lane.number, lane.name) : "thread";
    return new Option(inert(`${name} (${id})`), `${id}`, false, id === thread);
  });
  byId("thread").replaceChildren(...options);
}

export function showStack(): void {
  const list = new List<Frame>(byId("stack"), {
    height: 24,
    at: (index) => scene.value?.frames[index],
    draw: (frame) => {
      const name = make("span", "name", inert(frame.function ?? "??"));
      name.title = name.textContent;
      return [name, make("span", "aside", inert(where(frame)))];
    },
    classes: (frame, index) =>
      `${index === scene.value?.frame ? "current" : ""} ${frame.source === null ? "dim" : ""}`,
    choose: (_, frame) => look({ frame }),
  });
  const select = byId<HTMLSelectElement>("thread");
  select.onchange = () => look({ thread: select.value, frame: null });
  summary.watch(showThreads);
  scene.watch(({ frames, frame }) => {
    showThreads();
    list.resize(frames.length, "No thread is left here.");
    list.reveal(frame);
  });
}

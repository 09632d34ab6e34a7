// The keys, and the list of them that the page shows.

import { byId, make } from "./dom";
import { askMoment, copyCommand } from "./panels/controls";
import { askExpression } from "./panels/history";
import { toggleMessages } from "./panels/messages";
import { moveFrame, moveThread } from "./panels/stack";
import { STRIDES } from "./panels/steps";
import { toggleTheme } from "./theme";
import type { Timeline } from "./timeline/timeline";
import { go, step, stepEvent, stop } from "./travel";

/** Keys, what they do, and the doing of it, which is told which of them was pressed. */
type Binding = [keys: string[], words: string, act: (which: number) => void];

const SHOWN: Record<string, string> = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
/** The first of two keys goes one way, and the second the other. */
const sign = (which: number) => 1 - 2 * which;

function bindings(timeline: Timeline): Binding[] {
  const steps = STRIDES.map(({ stride, key, words }): Binding => {
    return [
      [key, key.toUpperCase()],
      `Step ${words}, or back`,
      (which) => step(stride, which === 1),
    ];
  });
  return [
    ...steps,
    [[".", ","], "Go to the next event, or the last", (which) => stepEvent(which === 1)],
    [["u", "d"], "Look at the caller, or the callee", (which) => moveFrame(sign(which))],
    [["t", "T"], "Look at the next thread, or the last", (which) => moveThread(sign(which))],
    [
      ["[", "]"],
      "Go to the process's start, or its end",
      (which) => go({ at: which ? "end" : "start" }),
    ],
    [["x"], "Go to the failure", () => go({ at: "failure" })],
    [["g"], "Go to a moment or a note", askMoment],
    [["Escape"], "Stop a long move", stop],
    [["h"], "Ask for a value's history", askExpression],
    [["o"], "Move through the output", () => byId("output").focus()],
    [["e"], "Show or hide the messages that led here", toggleMessages],
    [["+", "-"], "Zoom in, or out", (which) => timeline.zoom(2 ** sign(which))],
    [["ArrowLeft", "ArrowRight"], "Pan", (which) => timeline.pan(-0.15 * sign(which))],
    [["0"], "Show the whole timeline", () => timeline.showAll()],
    [["c"], "Copy the debug command", copyCommand],
    [["m"], "Light or dark", toggleTheme],
    [["?"], "Show these keys", () => byId<HTMLDialogElement>("help").showModal()],
  ];
}

export function listenToKeys(timeline: Timeline): void {
  const [all, help] = [bindings(timeline), byId<HTMLDialogElement>("help")];
  for (const [keys, words] of all) {
    const caps = keys.map((key) => make("kbd", "", SHOWN[key] ?? key));
    byId("key-list").append(make("dt", "", ...caps), make("dd", "", words));
  }
  byId("keys").onclick = () => help.showModal();
  byId("theme").onclick = toggleTheme;
  addEventListener("keydown", (event) => {
    const target = event.target as HTMLElement;
    const key = event.key === "=" ? "+" : event.key;
    // Some layouts need AltGr for brackets, which may come as Ctrl and Alt.
    const isChord =
      (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
    const isTargets =
      target.matches("input") || (key.startsWith("Arrow") && target.matches(".list, select"));
    if (key === "Escape" && target.matches("input")) target.blur();
    const binding = all.find(([keys]) => keys.includes(key));
    if (!binding || isChord || isTargets || help.open) return;
    event.preventDefault();
    binding[2](binding[0].indexOf(key));
  });
}

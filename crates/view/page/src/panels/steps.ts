// The buttons that step, and their keys.

import { byId, make, shape } from "../dom";
import { type Stride, step } from "../travel";

/** With Shift, a key steps backwards. An icon is drawn for going forwards. */
export const STRIDES: {
  stride: Stride;
  key: string;
  label: string;
  words: string;
  icon: string;
}[] = [
  {
    stride: "over",
    key: "n",
    label: "Over",
    words: "over a line",
    icon: "M2 10a6 6 0 0 1 11.5-2M14 4v4.2h-4.2M8 12.5v.1",
  },
  {
    stride: "into",
    key: "s",
    label: "Into",
    words: "into a call",
    icon: "M3 2.5h2a4 4 0 0 1 4 4V10M6 7.5l3 3 3-3M9 14v.1",
  },
  {
    stride: "out",
    key: "f",
    label: "Out",
    words: "out of the call",
    icon: "M5 10.5V9a4 4 0 0 1 4-4h4M10.5 2l3 3-3 3M5 14v.1",
  },
  {
    stride: "instruction",
    key: "i",
    label: "Instr",
    words: "one instruction",
    icon: "M5 4l4 4-4 4M12.5 8v.1",
  },
];

export function showSteps(): void {
  for (const { stride, key, label, words, icon } of STRIDES) {
    for (const back of [false, true]) {
      const picture = shape("svg", { viewBox: "0 0 16 16" }, shape("path", { d: icon }));
      const button = make("button", "", picture, make("span", "", label));
      button.ariaLabel = `Step ${back ? "back " : ""}${words}`;
      button.title = `${button.ariaLabel} (${back ? "Shift+" : ""}${key})`;
      button.onclick = () => step(stride, back);
      if (back) byId("steps-back").prepend(button);
      else byId("steps-on").append(button);
    }
  }
}

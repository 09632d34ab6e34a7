// The arguments and locals of the current frame, as a tree.

import type { Scene, Variable } from "../api";
import { byId, make } from "../dom";
import { scene } from "../state";
import { inert } from "../words";
import { askHistory } from "./history";

/** By expression, so that they last from step to step. */
const opened = new Set<string>();
let [earlier, shown] = [new Map<string, string>(), new Map<string, string>()];

function draw(variable: Variable, depth: number): HTMLElement[] {
  const { expression, parts } = variable;
  const isOpen = parts.length > 0 && opened.has(expression);
  const name = make(parts.length > 0 ? "button" : "span", "name", inert(variable.name));
  name.classList.toggle("argument", variable.isArgument && depth === 0);
  if (parts.length > 0) {
    name.id = `open ${expression}`;
    name.ariaExpanded = String(isOpen);
    name.onclick = () => {
      if (!opened.delete(expression)) opened.add(expression);
      render();
    };
  }
  const value = make("button", "value", inert(variable.value));
  value.id = `ask ${expression}`;
  value.title = inert(`The history of ${expression} = ${variable.value}`);
  value.onclick = () => askHistory(expression);
  value.classList.toggle("changed", (earlier.get(expression) ?? variable.value) !== variable.value);
  shown.set(expression, variable.value);
  const row = make("div", "variable", name, value, make("span", "aside", inert(variable.type)));
  row.style.setProperty("--depth", `${depth}`);
  return [row, ...(isOpen ? parts.flatMap((part) => draw(part, depth + 1)) : [])];
}

function render(): void {
  if (!scene.value) return;
  const { variables, variablesError } = scene.value;
  const [panel, focused] = [byId("variables"), document.activeElement];
  const hadFocus = panel.contains(focused);
  panel.replaceChildren(...variables.flatMap((variable) => draw(variable, 0)));
  if (variables.length === 0) {
    panel.append(
      make("p", "empty", inert(variablesError ?? "This frame has no variables that are known.")),
    );
  }
  if (hadFocus && focused) document.getElementById(focused.id)?.focus();
}

/** Values are compared only within what may be one call. */
const callOf = ({ thread, frames, frame }: Scene) =>
  `${thread} ${frames.length - frame} ${frames[frame]?.function}`;

export function showVariables(): void {
  let call = "";
  scene.watch((now) => {
    [earlier, shown] = [
      call === callOf(now) ? shown : new Map<string, string>(),
      new Map<string, string>(),
    ];
    call = callOf(now);
    render();
  });
}

// Light or dark: as the system is, until the user chooses.

import { Cell } from "./state";

const system = matchMedia("(prefers-color-scheme: dark)");
const NAMES = [
  "text",
  "faint",
  "line",
  "panel",
  "chosen",
  "accent",
  "bad",
  "warm",
  "wait",
] as const;
/** How many colours threads have. */
const HUES = 6;

export type Palette = Record<(typeof NAMES)[number] | "font", string> & { hues: string[] };

function apply(): Palette {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  const style = getComputedStyle(root);
  const value = (name: string) => style.getPropertyValue(`--${name}`);
  const named = Object.fromEntries([...NAMES, "font"].map((name) => [name, value(name)]));
  const hues = Array.from({ length: HUES }, (_, hue) => value(`hue-${hue}`));
  return { ...named, hues } as Palette;
}

/** The stylesheet's colours, for canvases. */
export const palette = new Cell(apply());

/** The colour of a process's thread of this number. */
export const hueOf = (number: number) => (number + HUES - 1) % HUES;

export function toggleTheme(): void {
  const isDark = document.documentElement.dataset.theme !== "dark";
  if (isDark === system.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark ? "dark" : "light");
  palette.set(apply());
}

system.addEventListener("change", () => palette.set(apply()));

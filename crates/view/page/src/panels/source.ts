// The source of the current frame.

import { type Frame, get } from "../api";
import { byId, make } from "../dom";
import { List } from "../list";
import { oneAtATime } from "../pace";
import { scene } from "../state";
import { fileName, inert, where } from "../words";
import { colour } from "./syntax";

const MAX_LINE = 2000;
const MAX_KEPT = 16;
/** So many lines stay in sight around the current one. */
const CONTEXT = 3;

interface File {
  lines: string[];
  isNewer: boolean;
}

const files = new Map<number, File>();

async function load(id: number): Promise<File> {
  const known = files.get(id);
  if (known) return known;
  const { text, isNewer } = await get("source", { id });
  if (files.size >= MAX_KEPT) files.clear();
  const file = { lines: text.replace(/\r?\n$/, "").split(/\r?\n/), isNewer };
  files.set(id, file);
  return file;
}

function absence(frame: Frame | undefined): string {
  if (!frame) return "";
  return frame.file === null
    ? `${where(frame)} has no line information. Build it with -g, or pass --symbols DIR.`
    : `${frame.file} is not at hand. Pass --source-map FROM=TO to say where it is.`;
}

export function showSource(): void {
  let [lines, current] = [[] as string[], -1];
  const list = new List<string>(byId("source"), {
    height: 20,
    at: (index) => lines[index],
    draw: (line, index) => [
      make("span", "number", `${index + 1}`),
      make("span", "text", ...colour(inert(line.slice(0, MAX_LINE)))),
    ],
    classes: (_, index) => (index === current ? "current" : ""),
  });
  const show = oneAtATime(async () => {
    const frame = scene.value?.frames[scene.value.frame];
    const name = byId("source-name");
    let file: File | undefined;
    try {
      if (frame?.source != null) file = await load(frame.source);
    } finally {
      [lines, current] = [file?.lines ?? [], (frame?.line ?? 0) - 1];
      const warning = file?.isNewer ? " · changed since it was recorded" : "";
      name.textContent = inert(
        frame?.file ? `${fileName(frame.file)}:${frame.line}${warning}` : "",
      );
      name.title = inert(frame?.file ?? "");
      name.classList.toggle("bad", warning !== "");
      list.resize(lines.length, inert(absence(frame)));
      list.reveal(current, CONTEXT);
    }
  });
  scene.watch(show);
}

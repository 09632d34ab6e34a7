// Every change of one value: a list, and for a number a plot.

import { type Change, type Plot, get, post } from "../api";
import { byId, make } from "../dom";
import { List } from "../list";
import { onceAFrame, oneAtATime, poll } from "../pace";
import { Pages } from "../pages";
import { report, scene } from "../state";
import { palette } from "../theme";
import { go } from "../travel";
import { count, inert } from "../words";
import { changeAt, drawPlot } from "./plot";
import { openTab } from "./tabs";

interface Answer {
  id: number;
  pages: Pages<Change>;
  plot: Plot;
  count: number;
  /** The index of the latest change by the current moment. */
  current: number;
}

const input = byId<HTMLInputElement>("expression");
const canvas = byId<HTMLCanvasElement>("plot");
let answer: Answer | null = null;

const goTo = ({ moment, thread }: Change) => go({ at: moment, thread });

const list = new List<Change>(byId("changes"), {
  height: 20,
  at: (index) => answer?.pages.at(index),
  draw: ({ index, value, writer, moment }) => {
    const text = make("span", "name", inert(value));
    text.title = `${inert(value)}, at ${moment}`;
    return [make("span", "number", `#${index + 1}`), text, make("span", "aside", inert(writer))];
  },
  classes: (_, index) => {
    const current = answer?.current ?? -1;
    return index === current ? "current" : index > current ? "dim" : "";
  },
  choose: goTo,
});

function draw(): void {
  drawPlot(canvas, answer?.plot ?? { each: 1, columns: [] }, answer?.current ?? -1);
}

const redraw = onceAFrame(draw);

const follow = oneAtATime(async () => {
  const asked = answer;
  if (!asked) return;
  const { reached } = await get("changes", {
    id: asked.id,
    first: 0,
    count: 0,
    at: scene.value?.moment,
  });
  const current = Math.min(reached ?? 0, asked.count) - 1;
  const hasMoved = current !== asked.current;
  asked.current = current;
  // The plot takes room from the list.
  draw();
  if (hasMoved) list.reveal(Math.max(current, 0));
});

/** Returns whether there is more to come. */
async function update(asked: Answer): Promise<boolean> {
  const { id } = asked;
  const now = await get("changes", { id, first: 0, count: 0 });
  asked.plot = await get("plot", { id, columns: byId("past-panel").clientWidth });
  if (asked !== answer) return false;
  asked.pages.doubt(now.total === now.count ? asked.count : 0);
  asked.count = now.count;
  const facts = [
    count(now.total, "value") + (now.isDone ? "" : " so far"),
    ...(now.count < now.total ? [`thinned to ${now.count.toLocaleString("en-US")}`] : []),
    ...(now.remark === null ? [] : [inert(now.remark)]),
    ...(now.error !== null && now.count > 0 ? [inert(now.error)] : []),
  ];
  byId("history-facts").textContent = byId("history-facts").title =
    now.count > 0 ? facts.join(", ") : "";
  byId("history-stop").hidden = now.isDone;
  byId("changes").ariaBusy = String(!now.isDone);
  list.resize(
    now.count,
    now.isDone ? inert(now.error ?? now.remark ?? "It has no value at any time.") : "Replaying…",
  );
  follow();
  return !now.isDone;
}

export function askHistory(expression: string): void {
  if (!scene.value) return;
  const { moment: at, thread, frame } = scene.value;
  input.value = expression;
  answer = null;
  byId("history-facts").textContent = "";
  byId("changes").ariaBusy = "true";
  list.resize(0, "Replaying…");
  redraw();
  openTab("history");
  byId("past-panel").scrollIntoView({ block: "nearest" });
  const begin = (id: number) => {
    if (answer && answer.id > id) return;
    const pages = new Pages(
      async (range) => (await get("changes", { id, ...range })).rows,
      list.refresh,
    );
    const asked = { id, pages, plot: { each: 1, columns: [] }, count: 0, current: -1 };
    answer = asked;
    return poll(() => update(asked));
  };
  post("history", { expression, at, thread, frame }).then(begin).catch(report);
}

export function askExpression(): void {
  openTab("history");
  input.select();
  input.focus();
}

export function showHistory(): void {
  list.resize(0, "Click a value, or type a name, to see each change of it and who made that.");
  byId("ask").onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) askHistory(input.value.trim());
    byId("changes").focus();
  };
  byId("history-stop").onclick = () => void post("forget").catch(report);
  canvas.onclick = ({ offsetX }) => {
    if (!answer) return;
    const first = changeAt(canvas, offsetX, answer.count);
    get("changes", { id: answer.id, first, count: 1 })
      .then(({ rows }) => rows.forEach(goTo))
      .catch(report);
  };
  new ResizeObserver(redraw).observe(canvas);
  palette.watch(redraw);
  scene.watch(follow);
}

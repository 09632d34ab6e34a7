// The program's output. Lines that are yet to be written at the current moment are dim.

import { type Line, get } from "../api";
import { byId, make } from "../dom";
import { List } from "../list";
import { poll } from "../pace";
import { Pages } from "../pages";
import { place, scene } from "../state";
import { go, refreshPlace } from "../travel";
import { count, inert } from "../words";

export function showOutput(): void {
  const element = byId("output");
  const pages = new Pages<Line>(
    async (range) => (await get("output", range)).rows,
    () => list.refresh(),
  );
  const list: List<Line> = new List<Line>(element, {
    height: 20,
    at: (index) => pages.at(index),
    draw: (line) => {
      const text = make("span", "text", inert(line.text));
      text.title = text.textContent;
      return [make("span", "number", line.moment), text];
    },
    classes: (line, index) => {
      const written = place.value?.written ?? Infinity;
      const age = index >= written ? "dim" : index === written - 1 ? "current" : "";
      return `${age} ${line.isError ? "error" : ""}`;
    },
    choose: (line) => {
      isChosen = true;
      go({ at: line.moment });
    },
  });

  // The list follows the moment, but stays where the user has put it until that moves.
  let [isChosen, isHeld] = [false, false];
  for (const name of ["wheel", "pointerdown", "keydown"]) {
    element.addEventListener(name, () => (isHeld = true), { passive: true });
  }
  scene.watch(() => ([isHeld, isChosen] = [isChosen, false]));
  place.watch(({ written }) => (isHeld ? list.refresh() : list.reveal(Math.max(written - 1, 0))));

  let known = { count: 0, dropped: 0 };
  void poll(async () => {
    const now = await get("output", { first: 0, count: 0 });
    pages.doubt(now.dropped === known.dropped ? known.count - 1 : 0);
    known = now;
    const facts = [
      ...(now.count > 0 ? [count(now.count, "line") + (now.isDone ? "" : " so far")] : []),
      ...(now.dropped > 0 ? [`after ${count(now.dropped, "that is", "that are")} left out`] : []),
      ...(now.error === null ? [] : [inert(now.error)]),
    ];
    byId("output-facts").textContent = byId("output-facts").title = facts.join(" · ");
    byId("output-facts").classList.toggle("bad", now.error !== null);
    element.ariaBusy = String(!now.isDone);
    list.resize(now.count, now.isDone ? (now.error ? "" : "It printed nothing.") : "Replaying…");
    refreshPlace();
    return !now.isDone;
  });
}

// The notes. Those of `explore` are an interleaving, which is drawn with a rail for each thread.

import type { Mark, Summary } from "../api";
import { byId, make, shape } from "../dom";
import { List } from "../list";
import { scene, summary } from "../state";
import { hueOf } from "../theme";
import { go } from "../travel";
import { fileName, inert } from "../words";

const HEIGHT = 40;
/** The rails are at most so many pixels apart, and take at most so many in all. */
const [GAUGE, RAILS] = [20, 120];

interface Note extends Mark {
  /** The number of the thread that `explore` speaks of. */
  actor: number | null;
  what: string;
  where: string;
}

function parse(mark: Mark, isExplored: boolean): Note {
  const said = isExplored ? /^thread (\d+) (.*?)(?:, in (.*))?$/s.exec(mark.text) : null;
  if (!said) return { ...mark, actor: null, what: mark.text, where: mark.moment };
  const where = (said[3] ?? "").replace(/(?<=(?:^| )at ).*$/, fileName);
  return { ...mark, actor: Number(said[1]), what: said[2] ?? "", where };
}

/** The turn that ends at a note comes from the rail of the note before. */
function rails(actors: number[], before: number | null, actor: number | null): Node {
  const gauge = Math.min(GAUGE, RAILS / actors.length);
  const x = (number: number) => 6 + actors.indexOf(number) * gauge;
  const lines = actors.map((it) => shape("path", { class: "rail", d: `M${x(it)} 0V${HEIGHT}` }));
  const picture = shape(
    "svg",
    { width: 12 + (actors.length - 1) * gauge, height: HEIGHT },
    ...lines,
  );
  if (actor !== null) {
    const [from, to, hue] = [x(before ?? actor), x(actor), `hue-${hueOf(actor)}`];
    picture.append(
      shape("path", { class: `turn ${hue}`, d: `M${from} -16C${from} 0 ${to} -6 ${to} 10V20` }),
      shape("circle", { class: `stop ${hue}`, cx: to, cy: 20, r: 4 }),
    );
  }
  return picture;
}

export function showNotes({ notes: marks, isExplored, failure }: Summary): void {
  const notes = marks.map((mark) => parse(mark, isExplored));
  const actors = [...new Set(notes.flatMap((note) => note.actor ?? []))].sort((a, b) => a - b);
  let chosen: { index: number; moment?: string } | null = null;
  const isCurrent = (note: Note, index: number) =>
    chosen ? chosen.index === index : note.moment === scene.value?.moment;
  const list = new List<Note>(byId("notes"), {
    height: HEIGHT,
    at: (index) => notes[index],
    draw: ({ actor, what, where, text }, index) => {
      const who = actor === null ? [] : [make("b", `hue-${hueOf(actor)}`, `thread ${actor} `)];
      const words = make(
        "div",
        "words",
        make("div", "", ...who, inert(what)),
        make("div", "aside", inert(where)),
      );
      words.title = inert(text);
      const picture =
        actors.length > 0 ? [rails(actors, notes[index - 1]?.actor ?? null, actor)] : [];
      return [make("span", "number", `${index + 1}`), ...picture, words];
    },
    classes: (note, index) => {
      const kind = note.moment === failure?.moment ? "error" : "";
      return isCurrent(note, index) ? `current ${kind}` : kind;
    },
    choose: ({ actor, process }, index) => {
      const lanes = summary.value?.lanes.filter((lane) => lane.process === process);
      chosen = { index };
      go({ at: index + 1, thread: actor === null ? null : lanes?.[actor - 1]?.thread });
    },
  });
  // Several notes may have one moment, and that of a failure is shown just before it.
  scene.watch(({ moment }) => {
    if (chosen && (chosen.moment ??= moment) !== moment) chosen = null;
    list.refresh();
  });
  byId("notes-tab").textContent = isExplored ? "Interleaving" : "Notes";
  list.resize(notes.length);
}

// The processes and servers side by side, with an arrow from each write to the read of it.

import { type End, type Message, type Party, get } from "../api";
import { byId, make, shape } from "../dom";
import { scene } from "../state";
import { hueOf } from "../theme";
import { go } from "../travel";
import { count, inert } from "../words";

/** The pixels of a row, the least of a column, and those of a character. */
const [ROW, COLUMN, CHARACTER] = [34, 140, 6.7];

const [panel, sheet, facts] = [byId("messages-panel"), byId("messages"), byId("messages-facts")];
const command = byId("messages-command");
let latest = 0;

const hue = ({ debug }: Party, index: number) =>
  debug === null ? "faint" : `hue-${hueOf(index + 1)}`;
const text = (words: string) => document.createTextNode(words);

/** Another recording can't be shown here, so its command is. */
function choose({ isOwn, debug }: Party, moment: string): void {
  command.hidden = isOwn;
  if (isOwn) return go({ at: moment });
  command.replaceChildren(make("code", "", inert(`${debug} --at ${moment}`)));
  getSelection()?.selectAllChildren(command);
}

function stop(party: Party, { moment }: End, [cx, cy]: [number, number], verb: string): Node[] {
  if (moment === null) return [];
  const words = inert(`${party.name} ${verb} it at ${moment}`);
  const attributes = { class: `end ${verb}`, cx, cy, r: 4.5, tabindex: 0, role: "button" };
  const dot = shape("circle", attributes, shape("title", {}, text(words)));
  dot.onclick = () => choose(party, moment);
  dot.onkeydown = ({ key }) => void (key === "Enter" && choose(party, moment));
  return [dot];
}

function arrow(
  { from, to, text: said, isInferred }: Message,
  parties: Party[],
  width: number,
): Node {
  const [writer, reader] = [parties[from.party], parties[to.party]];
  if (!writer || !reader) throw new Error("a message has no party");
  const place = ({ party, row }: End): [number, number] => [
    (party + 0.5) * width,
    (row + 0.8) * ROW,
  ];
  const [[x1, y1], [x2, y2]] = [place(from), place(to)];
  // It arrives level, so that its head is. One that comes back to its party does so from the right.
  const way = Math.sign(x2 - x1) || -1;
  const [tip, bend] = [x2 - 6 * way, x1 === x2 ? x1 + width / 3 : (x1 + x2) / 2];
  const room = Math.floor(((Math.abs(x2 - x1) || width / 2) - 18) / CHARACTER);
  const letters = [...inert(said)];
  const label =
    letters.length > room ? `${letters.slice(0, room - 1).join("")}…` : letters.join("");
  const isLeftward = x2 < x1;
  const anchor = {
    x: x1 + (isLeftward ? -9 : 9),
    y: y1 - 6,
    "text-anchor": isLeftward ? "end" : "start",
  };
  return shape(
    "g",
    { class: `message ${hue(writer, from.party)} ${isInferred ? "inferred" : ""}` },
    shape("title", {}, text(inert(isInferred ? `${said} (inferred)` : said))),
    shape("path", { class: "shaft", d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${tip} ${y2}` }),
    shape("path", { class: "head", d: `M${tip} ${y2}l${-7 * way} -4v8z` }),
    shape("text", anchor, text(label)),
    ...stop(writer, from, [x1, y1], "wrote"),
    ...stop(reader, to, [x2, y2], "read"),
  );
}

function draw(parties: Party[], messages: Message[]): void {
  const width = Math.max(Math.floor(sheet.clientWidth / parties.length), COLUMN);
  const height = (Math.max(...messages.map(({ to }) => to.row)) + 1.5) * ROW;
  const heads = parties.map((party, index) => {
    const name = make("b", hue(party, index), inert(party.name));
    const head = make("div", "party", name, make("span", "faint", inert(party.detail)));
    head.style.width = `${width}px`;
    head.title = inert(`${party.name} ${party.detail}`);
    return head;
  });
  const rails = parties.map((_, index) =>
    shape("path", { class: "rail", d: `M${(index + 0.5) * width} 0V${height}` }),
  );
  const arrows = messages.map((message) => arrow(message, parties, width));
  const picture = shape("svg", { width: width * parties.length, height }, ...rails, ...arrows);
  sheet.replaceChildren(make("div", "parties", ...heads), picture);
  sheet.scrollTop = height;
}

async function load(at: string): Promise<void> {
  const number = ++latest;
  sheet.replaceChildren();
  command.hidden = true;
  facts.textContent = "Searching…";
  panel.ariaBusy = "true";
  try {
    const { parties, messages } = await get("messages", { at });
    if (number !== latest) return;
    const doubt = messages.some((it) => it.isInferred) ? "; dashed ones are inferred" : "";
    facts.textContent = `${count(messages.length, "message")} that led to ${at}${doubt}`;
    if (messages.length > 0) draw(parties, messages);
  } catch (error) {
    if (number !== latest) return;
    facts.textContent = facts.title = inert(error instanceof Error ? error.message : String(error));
  }
  panel.ariaBusy = "false";
}

/** Each time that it opens, it shows what led to the current moment. */
export function toggleMessages(): void {
  if (!scene.value) return;
  panel.hidden = !panel.hidden;
  byId("messages-switch").ariaPressed = String(!panel.hidden);
  if (!panel.hidden) void load(scene.value.moment);
}

export function showMessages(opensAtOnce: boolean): void {
  byId("messages-switch").onclick = toggleMessages;
  scene.watch(() => {
    if (opensAtOnce) toggleMessages();
    opensAtOnce = false;
  });
}

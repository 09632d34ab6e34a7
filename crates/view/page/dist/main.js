// src/api.ts
var Superseded = class extends Error {
};
async function ask(method, path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const response = await fetch(`${path}?${search}`, { method }).catch(() => {
    throw new Error("backspin view has ended; start it again");
  });
  const answer2 = await response.json();
  if (response.ok) return answer2;
  throw new (response.status === 409 ? Superseded : Error)(answer2.error);
}
var get = (path, query = {}) => ask("GET", path, query);
var post = (path, query = {}) => ask("POST", path, query);

// src/dom.ts
function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}
function freshContext(canvas2) {
  const width = Math.round(canvas2.clientWidth * devicePixelRatio);
  const height = Math.round(canvas2.clientHeight * devicePixelRatio);
  if (canvas2.width !== width || canvas2.height !== height) Object.assign(canvas2, { width, height });
  const context = canvas2.getContext("2d");
  if (!context) throw new Error("this browser can't draw");
  context.resetTransform();
  context.clearRect(0, 0, width, height);
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// src/state.ts
var Cell = class {
  constructor(value) {
    this.value = value;
  }
  value;
  watchers = [];
  set(value) {
    this.value = value;
    for (const watcher of this.watchers) watcher(value);
  }
  /** Calls `watcher` with each later value, but for null. */
  watch(watcher) {
    this.watchers.push((value) => value != null && watcher(value));
  }
};
var summary = new Cell(null);
var scene = new Cell(null);
var place = new Cell(null);
var isMoving = new Cell(false);
var trouble = new Cell("");
function report(error) {
  if (!(error instanceof Superseded)) {
    trouble.set(error instanceof Error ? error.message : String(error));
  }
}

// src/pace.ts
function oneAtATime(work) {
  let [isBusy, isDue] = [false, false];
  const run = async () => {
    for (isBusy = true; isDue; ) {
      isDue = false;
      await work().catch(report);
    }
    isBusy = false;
  };
  return () => {
    isDue = true;
    if (!isBusy) void run();
  };
}
function onceAFrame(work) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      work();
    });
  };
}
async function poll(work) {
  for (let pause = 30; ; pause = Math.min(pause * 1.5, 400)) {
    const began = performance.now();
    if (!await work().catch(report)) return;
    const rest = Math.max(pause, Math.min(2 * (performance.now() - began), 2e3));
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}

// src/address.ts
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  return { at: given.get("at"), thread: given.get("thread"), frame: given.get("frame") };
}
function writeAddress({ moment, thread, frame }, isJump) {
  const hash = `#at=${moment}&thread=${thread}&frame=${frame}`;
  if (hash !== location.hash) history[isJump ? "pushState" : "replaceState"](null, "", hash);
}

// src/travel.ts
var MAX_WAITING = 4;
var latest = 0;
var waiting = [];
async function move(path, query, isJump) {
  const number = ++latest;
  trouble.set("");
  isMoving.set(true);
  try {
    const arrived = await post(path, query).catch((error) => {
      if (error instanceof Superseded && number === latest) return post(path, query);
      throw error;
    });
    if (number !== latest) return;
    writeAddress(arrived, isJump);
    scene.set(arrived);
    refreshPlace();
  } catch (error) {
    if (number !== latest) return;
    waiting = [];
    report(error);
  }
  const next = waiting.shift();
  if (next) next();
  else isMoving.set(false);
}
function inTurn(begin) {
  if (!scene.value) return;
  if (!isMoving.value) begin();
  else if (waiting.length < MAX_WAITING) waiting.push(begin);
}
function here() {
  const { moment, thread, frame } = scene.value ?? {};
  return { at: moment, thread, frame };
}
function go(query, isJump = true) {
  waiting = [];
  void move("go", { process: scene.value?.process, ...query }, isJump);
}
function goToAddress() {
  go(readAddress(), false);
}
function look(query) {
  go({ ...here(), ...query }, false);
}
function step(stride, back) {
  inTurn(() => void move("step", { ...here(), stride, back }, false));
}
function stepEvent(back) {
  inTurn(() => {
    const [, log, event2, rest] = /^(\d+):(\d+)(.*)/.exec(scene.value?.moment ?? "") ?? [];
    const wanted = Math.max(Number(event2) + (back ? rest ? 0 : -1 : 1), 0);
    void move("go", { at: `${log}:${wanted}` }, false);
  });
}
function stop() {
  if (!isMoving.value) return;
  latest++;
  waiting = [];
  isMoving.set(false);
  post("stop").catch(report);
}
var refreshPlace = oneAtATime(async () => {
  const at = scene.value?.moment;
  const found = at === void 0 ? null : await get("place", { at });
  if (at === scene.value?.moment) place.set(found);
});

// src/words.ts
var ACTIVE = /(?!\t)[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
function inert(text2) {
  return text2.replace(ACTIVE, (character) => {
    const code = character.charCodeAt(0);
    const short = { 10: "\\n", 13: "\\r", 27: "\\e" }[code];
    return short ?? `\\u${code.toString(16).padStart(4, "0")}`;
  });
}
function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en-US")} ${number === 1 ? one : many}`;
}
var UNITS = ["ns", "\xB5s", "ms", "s"];
function time(value, step2 = value / 100, scale = value) {
  const unit = Math.min(Math.floor(Math.log10(Math.max(scale, 1)) / 3), 3);
  const digits = Math.max(3 * unit - Math.floor(Math.log10(Math.max(step2, 1))), 0);
  return `${(value / 1e3 ** unit).toFixed(digits)} ${UNITS[unit]}`;
}
function threadName(number, name) {
  return name === null ? `thread ${number}` : `thread ${number} \xB7 ${name}`;
}
function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
function where({ file, line, module, offset }) {
  if (file !== null) return `${fileName(file)}:${line}`;
  return module === null ? offset : `${module}+${offset}`;
}

// src/panels/controls.ts
var BLINK = 250;
var input = byId("moment");
var event = { moment: "", text: "" };
var isSlow = false;
function showStatus() {
  const at = place.value?.time;
  const when = at == null ? "" : time(at, 1e3, Math.max(at, 1e6));
  const what = event.moment === scene.value?.moment ? event.text : "";
  const notice = isSlow ? "Replaying\u2026" : trouble.value || scene.value?.notice;
  const status = byId("status");
  status.className = !isSlow && trouble.value ? "bad" : "";
  if (notice) status.replaceChildren(inert(notice));
  else status.replaceChildren(make("span", "faint", when), make("code", "", inert(what)));
  status.title = inert(notice || what);
  byId("stop").hidden = !isSlow;
}
var describeEvent = oneAtATime(async () => {
  const moment = scene.value?.moment ?? "";
  if (moment === event.moment || !/^\d+:\d+$/.test(moment)) return;
  event = { moment, text: await get("event", { at: moment }) ?? "" };
  showStatus();
});
function askMoment() {
  input.select();
  input.focus();
}
function copyCommand() {
  const say = (words) => byId("copy").textContent = words;
  navigator.clipboard.writeText(byId("debug").textContent).then(
    () => {
      say("Copied");
      setTimeout(say, 1500, "Copy");
    },
    () => getSelection()?.selectAllChildren(byId("debug"))
  );
}
function showControls() {
  byId("go").onsubmit = (submitted) => {
    submitted.preventDefault();
    go({ at: input.value.trim() });
    input.blur();
  };
  input.title = "A moment, start, end, failure, a note's number or a time (g)";
  byId("stop").onclick = stop;
  byId("copy").onclick = copyCommand;
  scene.watch(({ moment }) => {
    if (document.activeElement !== input) input.value = moment;
    byId("debug").textContent = byId("debug").title = `${summary.value?.debug} --at ${moment}`;
    describeEvent();
    showStatus();
  });
  let timer = 0;
  isMoving.watch((is) => {
    document.body.ariaBusy = String(is);
    clearTimeout(timer);
    isSlow &&= is;
    const announce = () => {
      isSlow = true;
      showStatus();
    };
    if (is) timer = setTimeout(announce, BLINK);
    showStatus();
  });
  place.watch(showStatus);
  trouble.watch(showStatus);
}

// src/list.ts
var MAX_HEIGHT = 15e6;
var MARGIN = 8;
var List = class {
  constructor(element, rows) {
    this.element = element;
    this.rows = rows;
    element.classList.add("list");
    element.tabIndex = 0;
    element.role = rows.choose ? "listbox" : "group";
    element.append(this.empty, this.extent);
    element.addEventListener("scroll", this.refresh);
    new ResizeObserver(this.refresh).observe(element);
    if (rows.choose) element.addEventListener("keydown", (event2) => this.press(event2));
  }
  element;
  rows;
  count = 0;
  /** The row that the keyboard is at. */
  active = 0;
  shown = /* @__PURE__ */ new Map();
  extent = make("div", "extent");
  empty = make("p", "empty");
  refresh = onceAFrame(() => this.render());
  /** `ifEmpty` stands in place of no rows. */
  resize(count2, ifEmpty = "") {
    this.count = count2;
    this.active = Math.max(Math.min(this.active, count2 - 1), 0);
    this.extent.style.height = `${Math.min(count2 * this.rows.height, MAX_HEIGHT)}px`;
    this.empty.textContent = ifEmpty;
    this.empty.hidden = count2 > 0;
    this.refresh();
  }
  /** Brings a row to the middle, unless it is in sight with `context` rows on each side. */
  reveal(index, context = 0) {
    const { height } = this.rows;
    const [top, sight] = [this.element.scrollTop * this.speed(), this.element.clientHeight];
    if ((index - context) * height < top || (index + 1 + context) * height > top + sight) {
      this.element.scrollTop = ((index + 0.5) * height - sight / 2) / this.speed();
    }
    this.active = index;
    this.refresh();
  }
  speed() {
    const [whole, sight] = [this.count * this.rows.height, this.element.clientHeight];
    return whole > MAX_HEIGHT ? (whole - sight) / (MAX_HEIGHT - sight) : 1;
  }
  render() {
    const { element: list2, rows } = this;
    const top = list2.scrollTop * this.speed();
    const first = Math.max(Math.floor(top / rows.height) - MARGIN, 0);
    const end = Math.min(Math.ceil((top + list2.clientHeight) / rows.height) + MARGIN, this.count);
    const shift = Math.round(list2.scrollTop - top);
    const before = this.shown;
    this.shown = /* @__PURE__ */ new Map();
    for (let index = first; index < end; index++) {
      const [row, old] = [rows.at(index), before.get(index)];
      if (row === void 0) continue;
      const element = old?.row === row ? old.element : this.makeRow(row, index);
      const isActive = rows.choose && index === this.active;
      element.className = `row ${rows.classes?.(row, index) ?? ""} ${isActive ? "active" : ""}`;
      element.style.top = `${index * rows.height + shift}px`;
      if (isActive) list2.setAttribute("aria-activedescendant", element.id);
      this.shown.set(index, { row, element });
    }
    for (const [index, { element }] of before) {
      if (this.shown.get(index)?.element !== element) element.remove();
    }
    let next = this.extent.firstChild;
    for (const { element } of this.shown.values()) {
      if (element === next) next = element.nextSibling;
      else this.extent.insertBefore(element, next);
    }
  }
  makeRow(row, index) {
    const element = make("div", "", ...this.rows.draw(row, index));
    element.id = `${this.element.id}-${index}`;
    element.style.height = `${this.rows.height}px`;
    if (this.rows.choose) {
      element.role = "option";
      element.onclick = () => getSelection()?.isCollapsed !== false && this.choose(index);
    }
    return element;
  }
  choose(index) {
    const row = this.rows.at(index);
    this.active = index;
    if (row !== void 0) this.rows.choose?.(row, index);
  }
  press(event2) {
    const page = Math.floor(this.element.clientHeight / this.rows.height);
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity
    };
    const move2 = moves[event2.key];
    if (event2.key === "Enter") this.choose(this.active);
    else if (move2 === void 0) return;
    else this.reveal(Math.max(Math.min(this.active + move2, this.count - 1), 0));
    event2.preventDefault();
  }
};

// src/pages.ts
var SIZE = 200;
var MAX_KEPT = 64;
var MAX_WANTED = 3;
var Pages = class {
  constructor(fetch2, onFetched) {
    this.fetch = fetch2;
    this.onFetched = onFetched;
  }
  fetch;
  onFetched;
  kept = /* @__PURE__ */ new Map();
  /** Those that are shown until they have been fetched again. */
  stale = /* @__PURE__ */ new Set();
  wanted = [];
  at(index) {
    const page = Math.floor(index / SIZE);
    if ((!this.kept.has(page) || this.stale.has(page)) && !this.wanted.includes(page)) {
      this.wanted = [page, ...this.wanted].slice(0, MAX_WANTED);
      this.load();
    }
    return this.kept.get(page)?.[index % SIZE];
  }
  /** The rows from `index` on may have changed. */
  doubt(index) {
    for (const page of [...this.kept.keys(), ...this.wanted]) {
      if ((page + 1) * SIZE > index) this.stale.add(page);
    }
  }
  load = oneAtATime(async () => {
    for (let page; (page = this.wanted[0]) !== void 0; ) {
      const fetched = page;
      this.stale.delete(page);
      const rows = await this.fetch({ first: page * SIZE, count: SIZE }).finally(() => {
        this.wanted = this.wanted.filter((other) => other !== fetched);
      });
      const old = this.kept.get(page) ?? [];
      const keep = (row, at) => JSON.stringify(row) === JSON.stringify(old[at]) ? old[at] ?? row : row;
      this.kept.delete(page);
      this.kept.set(page, rows.map(keep));
      for (const oldest of [...this.kept.keys()].slice(0, -MAX_KEPT)) this.kept.delete(oldest);
      this.onFetched();
    }
  });
};

// src/theme.ts
var system = matchMedia("(prefers-color-scheme: dark)");
var NAMES = [
  "text",
  "faint",
  "line",
  "panel",
  "chosen",
  "accent",
  "bad",
  "warm",
  "wait"
];
var HUES = 6;
function apply() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  const style = getComputedStyle(root);
  const value = (name) => style.getPropertyValue(`--${name}`);
  const named = Object.fromEntries([...NAMES, "font"].map((name) => [name, value(name)]));
  const hues = Array.from({ length: HUES }, (_, hue2) => value(`hue-${hue2}`));
  return { ...named, hues };
}
var palette = new Cell(apply());
var hueOf = (number) => (number + HUES - 1) % HUES;
function toggleTheme() {
  const isDark = document.documentElement.dataset.theme !== "dark";
  if (isDark === system.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark ? "dark" : "light");
  palette.set(apply());
}
system.addEventListener("change", () => palette.set(apply()));

// src/panels/plot.ts
var [LEFT, RIGHT, TOP, BOTTOM] = [64, 14, 10, 10];
var ROOMY = 7;
function label(value) {
  const plain = `${Number(value.toPrecision(7))}`;
  return plain.length <= 8 ? plain : value.toExponential(2).replace("+", "");
}
function changeAt(canvas2, x, count2) {
  const share = (x - LEFT) / (canvas2.clientWidth - LEFT - RIGHT);
  return Math.max(Math.min(Math.floor(share * count2), count2 - 1), 0);
}
function drawPlot(canvas2, { each, columns }, current) {
  const values = columns.flatMap((column) => column ?? []);
  canvas2.hidden = values.length === 0;
  if (canvas2.hidden) return;
  const [pen, colours] = [freshContext(canvas2), palette.value];
  const [width, height] = [canvas2.clientWidth - LEFT - RIGHT, canvas2.clientHeight - TOP - BOTTOM];
  const [least, most, step2] = [Math.min(...values), Math.max(...values), width / columns.length];
  const y = (value) => TOP + height * (most === least ? 0.5 : (most - value) / (most - least));
  canvas2.ariaLabel = `Values from ${label(least)} to ${label(most)}`;
  Object.assign(pen, { font: `11px ${colours.font}`, textAlign: "right", textBaseline: "middle" });
  for (const value of /* @__PURE__ */ new Set([least, most])) {
    pen.fillStyle = colours.line;
    pen.fillRect(LEFT, Math.round(y(value)), width, 1);
    pen.fillStyle = colours.faint;
    pen.fillText(label(value), LEFT - 8, y(value));
  }
  const [line, dots] = [new Path2D(), new Path2D()];
  columns.forEach((column, index) => {
    if (!column) return;
    const [x, low, high] = [LEFT + index * step2, y(column[0]), y(column[1])];
    if (columns[index - 1]) line.lineTo(x, low);
    else line.moveTo(x, low);
    line.lineTo(x + step2, high);
    if (step2 < ROOMY) return;
    dots.moveTo(x, low);
    dots.arc(x, low, 2.5, 0, 2 * Math.PI);
  });
  Object.assign(pen, {
    strokeStyle: colours.accent,
    fillStyle: colours.accent,
    lineWidth: 1.5,
    lineJoin: "round"
  });
  pen.stroke(line);
  pen.fill(dots);
  if (current >= 0) {
    pen.fillStyle = colours.text;
    pen.fillRect(Math.round(LEFT + current / each * step2) - 0.5, 2, 1, canvas2.clientHeight - 4);
  }
}

// src/panels/tabs.ts
var TABS = ["notes", "history"];
function openTab(chosen) {
  for (const tab of TABS) {
    byId(`${tab}-tab`).ariaSelected = String(tab === chosen);
    byId(`${tab}-pane`).hidden = tab !== chosen;
  }
}
function showTabs(hasNotes) {
  for (const tab of TABS) byId(`${tab}-tab`).onclick = () => openTab(tab);
  byId("notes-tab").hidden = !hasNotes;
  openTab(hasNotes ? "notes" : "history");
}

// src/panels/history.ts
var input2 = byId("expression");
var canvas = byId("plot");
var answer = null;
var goTo = ({ moment, thread }) => go({ at: moment, thread });
var list = new List(byId("changes"), {
  height: 20,
  at: (index) => answer?.pages.at(index),
  draw: ({ index, value, writer, moment }) => {
    const text2 = make("span", "name", inert(value));
    text2.title = `${inert(value)}, at ${moment}`;
    return [make("span", "number", `#${index + 1}`), text2, make("span", "aside", inert(writer))];
  },
  classes: (_, index) => {
    const current = answer?.current ?? -1;
    return index === current ? "current" : index > current ? "dim" : "";
  },
  choose: goTo
});
function draw() {
  drawPlot(canvas, answer?.plot ?? { each: 1, columns: [] }, answer?.current ?? -1);
}
var redraw = onceAFrame(draw);
var follow = oneAtATime(async () => {
  const asked = answer;
  if (!asked) return;
  const { reached } = await get("changes", {
    id: asked.id,
    first: 0,
    count: 0,
    at: scene.value?.moment
  });
  const current = Math.min(reached ?? 0, asked.count) - 1;
  const hasMoved = current !== asked.current;
  asked.current = current;
  draw();
  if (hasMoved) list.reveal(Math.max(current, 0));
});
async function update(asked) {
  const { id } = asked;
  const now = await get("changes", { id, first: 0, count: 0 });
  asked.plot = await get("plot", { id, columns: byId("past-panel").clientWidth });
  if (asked !== answer) return false;
  asked.pages.doubt(now.total === now.count ? asked.count : 0);
  asked.count = now.count;
  const facts2 = [
    count(now.total, "value") + (now.isDone ? "" : " so far"),
    ...now.count < now.total ? [`thinned to ${now.count.toLocaleString("en-US")}`] : [],
    ...now.remark === null ? [] : [inert(now.remark)],
    ...now.error !== null && now.count > 0 ? [inert(now.error)] : []
  ];
  byId("history-facts").textContent = byId("history-facts").title = now.count > 0 ? facts2.join(", ") : "";
  byId("history-stop").hidden = now.isDone;
  byId("changes").ariaBusy = String(!now.isDone);
  list.resize(
    now.count,
    now.isDone ? inert(now.error ?? now.remark ?? "It has no value at any time.") : "Replaying\u2026"
  );
  follow();
  return !now.isDone;
}
function askHistory(expression) {
  if (!scene.value) return;
  const { moment: at, thread, frame } = scene.value;
  input2.value = expression;
  answer = null;
  byId("history-facts").textContent = "";
  byId("changes").ariaBusy = "true";
  list.resize(0, "Replaying\u2026");
  redraw();
  openTab("history");
  byId("past-panel").scrollIntoView({ block: "nearest" });
  const begin = (id) => {
    if (answer && answer.id > id) return;
    const pages = new Pages(
      async (range) => (await get("changes", { id, ...range })).rows,
      list.refresh
    );
    const asked = { id, pages, plot: { each: 1, columns: [] }, count: 0, current: -1 };
    answer = asked;
    return poll(() => update(asked));
  };
  post("history", { expression, at, thread, frame }).then(begin).catch(report);
}
function askExpression() {
  openTab("history");
  input2.select();
  input2.focus();
}
function showHistory() {
  list.resize(0, "Click a value, or type a name, to see each change of it and who made that.");
  byId("ask").onsubmit = (event2) => {
    event2.preventDefault();
    if (input2.value.trim()) askHistory(input2.value.trim());
    byId("changes").focus();
  };
  byId("history-stop").onclick = () => void post("forget").catch(report);
  canvas.onclick = ({ offsetX }) => {
    if (!answer) return;
    const first = changeAt(canvas, offsetX, answer.count);
    get("changes", { id: answer.id, first, count: 1 }).then(({ rows }) => rows.forEach(goTo)).catch(report);
  };
  new ResizeObserver(redraw).observe(canvas);
  palette.watch(redraw);
  scene.watch(follow);
}

// src/panels/messages.ts
var [ROW, COLUMN, CHARACTER] = [34, 140, 6.7];
var [panel, sheet, facts] = [byId("messages-panel"), byId("messages"), byId("messages-facts")];
var command = byId("messages-command");
var latest2 = 0;
var hue = ({ debug }, index) => debug === null ? "faint" : `hue-${hueOf(index + 1)}`;
var text = (words) => document.createTextNode(words);
function choose({ isOwn, debug }, moment) {
  command.hidden = isOwn;
  if (isOwn) return go({ at: moment });
  command.replaceChildren(make("code", "", inert(`${debug} --at ${moment}`)));
  getSelection()?.selectAllChildren(command);
}
function stop2(party, { moment }, [cx, cy], verb) {
  if (moment === null) return [];
  const words = inert(`${party.name} ${verb} it at ${moment}`);
  const attributes = { class: `end ${verb}`, cx, cy, r: 4.5, tabindex: 0, role: "button" };
  const dot = shape("circle", attributes, shape("title", {}, text(words)));
  dot.onclick = () => choose(party, moment);
  dot.onkeydown = ({ key }) => void (key === "Enter" && choose(party, moment));
  return [dot];
}
function arrow({ from, to, text: said, isInferred }, parties, width) {
  const [writer, reader] = [parties[from.party], parties[to.party]];
  if (!writer || !reader) throw new Error("a message has no party");
  const place2 = ({ party, row }) => [
    (party + 0.5) * width,
    (row + 0.8) * ROW
  ];
  const [[x1, y1], [x2, y2]] = [place2(from), place2(to)];
  const way = Math.sign(x2 - x1) || -1;
  const [tip, bend] = [x2 - 6 * way, x1 === x2 ? x1 + width / 3 : (x1 + x2) / 2];
  const room = Math.floor(((Math.abs(x2 - x1) || width / 2) - 18) / CHARACTER);
  const letters = [...inert(said)];
  const label2 = letters.length > room ? `${letters.slice(0, room - 1).join("")}\u2026` : letters.join("");
  const isLeftward = x2 < x1;
  const anchor = {
    x: x1 + (isLeftward ? -9 : 9),
    y: y1 - 6,
    "text-anchor": isLeftward ? "end" : "start"
  };
  return shape(
    "g",
    { class: `message ${hue(writer, from.party)} ${isInferred ? "inferred" : ""}` },
    shape("title", {}, text(inert(isInferred ? `${said} (inferred)` : said))),
    shape("path", { class: "shaft", d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${tip} ${y2}` }),
    shape("path", { class: "head", d: `M${tip} ${y2}l${-7 * way} -4v8z` }),
    shape("text", anchor, text(label2)),
    ...stop2(writer, from, [x1, y1], "wrote"),
    ...stop2(reader, to, [x2, y2], "read")
  );
}
function draw2(parties, messages) {
  const width = Math.max(Math.floor(sheet.clientWidth / parties.length), COLUMN);
  const height = (Math.max(...messages.map(({ to }) => to.row)) + 1.5) * ROW;
  const heads = parties.map((party, index) => {
    const name = make("b", hue(party, index), inert(party.name));
    const head = make("div", "party", name, make("span", "faint", inert(party.detail)));
    head.style.width = `${width}px`;
    head.title = inert(`${party.name} ${party.detail}`);
    return head;
  });
  const rails2 = parties.map(
    (_, index) => shape("path", { class: "rail", d: `M${(index + 0.5) * width} 0V${height}` })
  );
  const arrows = messages.map((message) => arrow(message, parties, width));
  const picture = shape("svg", { width: width * parties.length, height }, ...rails2, ...arrows);
  sheet.replaceChildren(make("div", "parties", ...heads), picture);
  sheet.scrollTop = height;
}
async function load(at) {
  const number = ++latest2;
  sheet.replaceChildren();
  command.hidden = true;
  facts.textContent = "Searching\u2026";
  panel.ariaBusy = "true";
  try {
    const { parties, messages } = await get("messages", { at });
    if (number !== latest2) return;
    const doubt = messages.some((it) => it.isInferred) ? "; dashed ones are inferred" : "";
    facts.textContent = `${count(messages.length, "message")} that led to ${at}${doubt}`;
    if (messages.length > 0) draw2(parties, messages);
  } catch (error) {
    if (number !== latest2) return;
    facts.textContent = facts.title = inert(error instanceof Error ? error.message : String(error));
  }
  panel.ariaBusy = "false";
}
function toggleMessages() {
  if (!scene.value) return;
  panel.hidden = !panel.hidden;
  byId("messages-switch").ariaPressed = String(!panel.hidden);
  if (!panel.hidden) void load(scene.value.moment);
}
function showMessages(opensAtOnce) {
  byId("messages-switch").onclick = toggleMessages;
  scene.watch(() => {
    if (opensAtOnce) toggleMessages();
    opensAtOnce = false;
  });
}

// src/panels/stack.ts
function moveFrame(by) {
  const frame = (scene.value?.frame ?? 0) + by;
  if (scene.value?.frames[frame]) look({ frame });
}
function moveThread(by) {
  const { threads = [], thread = 0 } = scene.value ?? {};
  const next = threads.at((threads.indexOf(thread) + by) % threads.length);
  if (next !== void 0) look({ thread: next, frame: null });
}
function showThreads() {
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
function showStack() {
  const list2 = new List(byId("stack"), {
    height: 24,
    at: (index) => scene.value?.frames[index],
    draw: (frame) => {
      const name = make("span", "name", inert(frame.function ?? "??"));
      name.title = name.textContent;
      return [name, make("span", "aside", inert(where(frame)))];
    },
    classes: (frame, index) => `${index === scene.value?.frame ? "current" : ""} ${frame.source === null ? "dim" : ""}`,
    choose: (_, frame) => look({ frame })
  });
  const select = byId("thread");
  select.onchange = () => look({ thread: select.value, frame: null });
  summary.watch(showThreads);
  scene.watch(({ frames, frame }) => {
    showThreads();
    list2.resize(frames.length, "No thread is left here.");
    list2.reveal(frame);
  });
}

// src/panels/steps.ts
var STRIDES = [
  {
    stride: "over",
    key: "n",
    label: "Over",
    words: "over a line",
    icon: "M2 10a6 6 0 0 1 11.5-2M14 4v4.2h-4.2M8 12.5v.1"
  },
  {
    stride: "into",
    key: "s",
    label: "Into",
    words: "into a call",
    icon: "M3 2.5h2a4 4 0 0 1 4 4V10M6 7.5l3 3 3-3M9 14v.1"
  },
  {
    stride: "out",
    key: "f",
    label: "Out",
    words: "out of the call",
    icon: "M5 10.5V9a4 4 0 0 1 4-4h4M10.5 2l3 3-3 3M5 14v.1"
  },
  {
    stride: "instruction",
    key: "i",
    label: "Instr",
    words: "one instruction",
    icon: "M5 4l4 4-4 4M12.5 8v.1"
  }
];
function showSteps() {
  for (const { stride, key, label: label2, words, icon } of STRIDES) {
    for (const back of [false, true]) {
      const picture = shape("svg", { viewBox: "0 0 16 16" }, shape("path", { d: icon }));
      const button = make("button", "", picture, make("span", "", label2));
      button.ariaLabel = `Step ${back ? "back " : ""}${words}`;
      button.title = `${button.ariaLabel} (${back ? "Shift+" : ""}${key})`;
      button.onclick = () => step(stride, back);
      if (back) byId("steps-back").prepend(button);
      else byId("steps-on").append(button);
    }
  }
}

// src/keys.ts
var SHOWN = { ArrowLeft: "\u2190", ArrowRight: "\u2192", Escape: "Esc" };
var sign = (which) => 1 - 2 * which;
function bindings(timeline) {
  const steps = STRIDES.map(({ stride, key, words }) => {
    return [
      [key, key.toUpperCase()],
      `Step ${words}, or back`,
      (which) => step(stride, which === 1)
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
      (which) => go({ at: which ? "end" : "start" })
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
    [["?"], "Show these keys", () => byId("help").showModal()]
  ];
}
function listenToKeys(timeline) {
  const [all, help] = [bindings(timeline), byId("help")];
  for (const [keys, words] of all) {
    const caps = keys.map((key) => make("kbd", "", SHOWN[key] ?? key));
    byId("key-list").append(make("dt", "", ...caps), make("dd", "", words));
  }
  byId("keys").onclick = () => help.showModal();
  byId("theme").onclick = toggleTheme;
  addEventListener("keydown", (event2) => {
    const target = event2.target;
    const key = event2.key === "=" ? "+" : event2.key;
    const isChord = (event2.ctrlKey || event2.altKey || event2.metaKey) && !event2.getModifierState("AltGraph");
    const isTargets = target.matches("input") || key.startsWith("Arrow") && target.matches(".list, select");
    if (key === "Escape" && target.matches("input")) target.blur();
    const binding = all.find(([keys]) => keys.includes(key));
    if (!binding || isChord || isTargets || help.open) return;
    event2.preventDefault();
    binding[2](binding[0].indexOf(key));
  });
}

// src/panels/header.ts
function showHeader() {
  const button = byId("failure");
  button.onclick = () => go({ at: "failure" });
  summary.watch(({ command: command2, failure, processes, events, end, isRead, warning }) => {
    document.title = `${inert(command2)} \xB7 backspin`;
    byId("command").textContent = byId("command").title = inert(command2);
    button.hidden = !failure;
    button.textContent = inert(failure?.text ?? "");
    button.title = `Go to the failure (x): ${button.textContent}`;
    const facts2 = [
      time(end),
      count(processes.length, "process", "processes"),
      count(events, "event") + (isRead ? "" : " so far")
    ];
    byId("facts").textContent = byId("facts").title = inert(
      [...facts2, ...warning ? [warning] : []].join(" \xB7 ")
    );
    byId("facts").classList.toggle("bad", warning !== null);
  });
}

// src/panels/notes.ts
var HEIGHT = 40;
var [GAUGE, RAILS] = [20, 120];
function parse(mark, isExplored) {
  const said = isExplored ? /^thread (\d+) (.*?)(?:, in (.*))?$/s.exec(mark.text) : null;
  if (!said) return { ...mark, actor: null, what: mark.text, where: mark.moment };
  const where2 = (said[3] ?? "").replace(/(?<=(?:^| )at ).*$/, fileName);
  return { ...mark, actor: Number(said[1]), what: said[2] ?? "", where: where2 };
}
function rails(actors, before, actor) {
  const gauge = Math.min(GAUGE, RAILS / actors.length);
  const x = (number) => 6 + actors.indexOf(number) * gauge;
  const lines = actors.map((it) => shape("path", { class: "rail", d: `M${x(it)} 0V${HEIGHT}` }));
  const picture = shape(
    "svg",
    { width: 12 + (actors.length - 1) * gauge, height: HEIGHT },
    ...lines
  );
  if (actor !== null) {
    const [from, to, hue2] = [x(before ?? actor), x(actor), `hue-${hueOf(actor)}`];
    picture.append(
      shape("path", { class: `turn ${hue2}`, d: `M${from} -16C${from} 0 ${to} -6 ${to} 10V20` }),
      shape("circle", { class: `stop ${hue2}`, cx: to, cy: 20, r: 4 })
    );
  }
  return picture;
}
function showNotes({ notes: marks, isExplored, failure }) {
  const notes = marks.map((mark) => parse(mark, isExplored));
  const actors = [...new Set(notes.flatMap((note) => note.actor ?? []))].sort((a, b) => a - b);
  let chosen = null;
  const isCurrent = (note, index) => chosen ? chosen.index === index : note.moment === scene.value?.moment;
  const list2 = new List(byId("notes"), {
    height: HEIGHT,
    at: (index) => notes[index],
    draw: ({ actor, what, where: where2, text: text2 }, index) => {
      const who = actor === null ? [] : [make("b", `hue-${hueOf(actor)}`, `thread ${actor} `)];
      const words = make(
        "div",
        "words",
        make("div", "", ...who, inert(what)),
        make("div", "aside", inert(where2))
      );
      words.title = inert(text2);
      const picture = actors.length > 0 ? [rails(actors, notes[index - 1]?.actor ?? null, actor)] : [];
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
    }
  });
  scene.watch(({ moment }) => {
    if (chosen && (chosen.moment ??= moment) !== moment) chosen = null;
    list2.refresh();
  });
  byId("notes-tab").textContent = isExplored ? "Interleaving" : "Notes";
  list2.resize(notes.length);
}

// src/panels/output.ts
function showOutput() {
  const element = byId("output");
  const pages = new Pages(
    async (range) => (await get("output", range)).rows,
    () => list2.refresh()
  );
  const list2 = new List(element, {
    height: 20,
    at: (index) => pages.at(index),
    draw: (line) => {
      const text2 = make("span", "text", inert(line.text));
      text2.title = text2.textContent;
      return [make("span", "number", line.moment), text2];
    },
    classes: (line, index) => {
      const written = place.value?.written ?? Infinity;
      const age = index >= written ? "dim" : index === written - 1 ? "current" : "";
      return `${age} ${line.isError ? "error" : ""}`;
    },
    choose: (line) => {
      isChosen = true;
      go({ at: line.moment });
    }
  });
  let [isChosen, isHeld] = [false, false];
  for (const name of ["wheel", "pointerdown", "keydown"]) {
    element.addEventListener(name, () => isHeld = true, { passive: true });
  }
  scene.watch(() => [isHeld, isChosen] = [isChosen, false]);
  place.watch(({ written }) => isHeld ? list2.refresh() : list2.reveal(Math.max(written - 1, 0)));
  let known = { count: 0, dropped: 0 };
  void poll(async () => {
    const now = await get("output", { first: 0, count: 0 });
    pages.doubt(now.dropped === known.dropped ? known.count - 1 : 0);
    known = now;
    const facts2 = [
      ...now.count > 0 ? [count(now.count, "line") + (now.isDone ? "" : " so far")] : [],
      ...now.dropped > 0 ? [`after ${count(now.dropped, "that is", "that are")} left out`] : [],
      ...now.error === null ? [] : [inert(now.error)]
    ];
    byId("output-facts").textContent = byId("output-facts").title = facts2.join(" \xB7 ");
    byId("output-facts").classList.toggle("bad", now.error !== null);
    element.ariaBusy = String(!now.isDone);
    list2.resize(now.count, now.isDone ? now.error ? "" : "It printed nothing." : "Replaying\u2026");
    refreshPlace();
    return !now.isDone;
  });
}

// src/panels/syntax.ts
var KEYWORDS = `as async await break case catch chan class const continue default defer do else
  enum extern fn for func go goto if impl import in inline let loop match mod move mut namespace
  new package pub range return select sizeof static struct switch template throw trait try type
  typedef union unsafe use using var volatile where while`.split(/\s+/);
var KINDS = {
  comment: String.raw`\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\s.*|\/|$)`,
  literal: String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*`,
  keyword: String.raw`^\s*#\s*\w+|\b(?:${KEYWORDS.join("|")})\b`
};
var TOKEN = new RegExp(
  Object.values(KINDS).map((it) => `(${it})`).join("|"),
  "g"
);
function colour(line) {
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKEN)) {
    const kind = Object.keys(KINDS).find((_, index) => match[index + 1] !== void 0);
    parts.push(line.slice(end, match.index), make("span", kind ?? "", match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}

// src/panels/source.ts
var MAX_LINE = 2e3;
var MAX_KEPT2 = 16;
var CONTEXT = 3;
var files = /* @__PURE__ */ new Map();
async function load2(id) {
  const known = files.get(id);
  if (known) return known;
  const { text: text2, isNewer } = await get("source", { id });
  if (files.size >= MAX_KEPT2) files.clear();
  const file = { lines: text2.replace(/\r?\n$/, "").split(/\r?\n/), isNewer };
  files.set(id, file);
  return file;
}
function absence(frame) {
  if (!frame) return "";
  return frame.file === null ? `${where(frame)} has no line information. Build it with -g, or pass --symbols DIR.` : `${frame.file} is not at hand. Pass --source-map FROM=TO to say where it is.`;
}
function showSource() {
  let [lines, current] = [[], -1];
  const list2 = new List(byId("source"), {
    height: 20,
    at: (index) => lines[index],
    draw: (line, index) => [
      make("span", "number", `${index + 1}`),
      make("span", "text", ...colour(inert(line.slice(0, MAX_LINE))))
    ],
    classes: (_, index) => index === current ? "current" : ""
  });
  const show = oneAtATime(async () => {
    const frame = scene.value?.frames[scene.value.frame];
    const name = byId("source-name");
    let file;
    try {
      if (frame?.source != null) file = await load2(frame.source);
    } finally {
      [lines, current] = [file?.lines ?? [], (frame?.line ?? 0) - 1];
      const warning = file?.isNewer ? " \xB7 changed since it was recorded" : "";
      name.textContent = inert(
        frame?.file ? `${fileName(frame.file)}:${frame.line}${warning}` : ""
      );
      name.title = inert(frame?.file ?? "");
      name.classList.toggle("bad", warning !== "");
      list2.resize(lines.length, inert(absence(frame)));
      list2.reveal(current, CONTEXT);
    }
  });
  scene.watch(show);
}

// src/panels/variables.ts
var opened = /* @__PURE__ */ new Set();
var [earlier, shown] = [/* @__PURE__ */ new Map(), /* @__PURE__ */ new Map()];
function draw3(variable, depth) {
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
  return [row, ...isOpen ? parts.flatMap((part) => draw3(part, depth + 1)) : []];
}
function render() {
  if (!scene.value) return;
  const { variables, variablesError } = scene.value;
  const [panel2, focused] = [byId("variables"), document.activeElement];
  const hadFocus = panel2.contains(focused);
  panel2.replaceChildren(...variables.flatMap((variable) => draw3(variable, 0)));
  if (variables.length === 0) {
    panel2.append(
      make("p", "empty", inert(variablesError ?? "This frame has no variables that are known."))
    );
  }
  if (hadFocus && focused) document.getElementById(focused.id)?.focus();
}
var callOf = ({ thread, frames, frame }) => `${thread} ${frames.length - frame} ${frames[frame]?.function}`;
function showVariables() {
  let call = "";
  scene.watch((now) => {
    [earlier, shown] = [
      call === callOf(now) ? shown : /* @__PURE__ */ new Map(),
      /* @__PURE__ */ new Map()
    ];
    call = callOf(now);
    render();
  });
}

// src/timeline/marks.ts
function flags({ notes, failure }, rows) {
  const marks = [
    ...notes.map((note, index) => ({ ...note, kind: "note", label: `${index + 1}` })),
    ...failure ? [{ ...failure, kind: "failure", label: "!" }] : []
  ];
  return marks.flatMap(
    ({ time: time2, process, thread, ...rest }) => time2 === null ? [] : [{ ...rest, time: time2, row: rows.of(process, thread) }]
  );
}
function pins(row, tiles) {
  const signals = (row.lane && tiles.near.get(row.lane.id)?.signals) ?? [];
  const checkpoints = row.heading?.checkpoints ?? [];
  return [
    ...checkpoints.map((it) => ({ ...it, kind: "checkpoint", text: "Checkpoint", row })),
    ...signals.map((it) => ({ ...it, kind: "signal", row }))
  ];
}

// src/timeline/rows.ts
var RULER = 40;
var ROW2 = 24;
var Rows = class {
  all = [];
  byKey = /* @__PURE__ */ new Map();
  constructor({ processes, lanes }) {
    const threads = processes.map(() => []);
    lanes.forEach((lane, id) => {
      const own = threads[lane.process];
      own?.push({ ...lane, id, number: own.length + 1 });
    });
    const children = new Set(processes.map(({ parent, pid }) => `${parent} ${pid}`));
    processes.forEach((heading, process) => {
      const own = threads[process]?.filter((it) => !children.has(`${process} ${it.thread}`)) ?? [];
      const lane = own.length === 1 ? own[0] ?? null : null;
      this.add({ process, heading, lane, name: heading.name, id: heading.pid, span: heading.span });
      for (const each of lane ? [] : own) {
        const name = threadName(each.number, each.name);
        this.add({ process, heading: null, lane: each, name, id: each.thread, span: each.span });
      }
    });
  }
  add(fields) {
    const row = { ...fields, index: this.all.length };
    this.all.push(row);
    if (row.heading) this.byKey.set(`${row.process}`, row);
    if (row.lane) this.byKey.set(`${row.process} ${row.lane.thread}`, row);
  }
  /** That of a thread, or else of its process. */
  of(process, thread) {
    return this.byKey.get(`${process} ${thread}`) ?? this.byKey.get(`${process}`);
  }
  /** Those that reach between two heights. */
  between(top, bottom) {
    return this.all.slice(Math.max(Math.floor(top / ROW2), 0), Math.ceil(bottom / ROW2));
  }
};

// src/timeline/tiles.ts
var COLUMN2 = 2;
var TOLERANCE = 1.25;
var MAX_KEPT3 = 1024;
var MAX_LANES = 256;
var Tiles = class {
  constructor(view, onFetched) {
    this.view = view;
    this.onFetched = onFetched;
  }
  view;
  onFetched;
  near = /* @__PURE__ */ new Map();
  whole = /* @__PURE__ */ new Map();
  calls = /* @__PURE__ */ new Map();
  wanted = { ids: [], events: 0, end: 0 };
  /** Returns whether these lanes have pictures that suit the view, and else fetches them. */
  want(ids, events, end) {
    this.wanted = { ids, events, end };
    const isReady = ids.every((id) => this.suits(this.near.get(id)));
    if (!isReady) this.fetch();
    return isReady;
  }
  suits(tile) {
    const { from, to, length, width } = this.view;
    if (tile?.events !== this.wanted.events) return false;
    const stretch = Math.abs(Math.log(tile.scale / (length / width)));
    return tile.from <= Math.max(from, 0) && to <= tile.to && stretch < Math.log(TOLERANCE);
  }
  fetch = oneAtATime(async () => {
    const { view } = this;
    const { events, end } = this.wanted;
    const ids = this.wanted.ids.filter((id) => !this.suits(this.near.get(id))).slice(0, MAX_LANES);
    if (ids.length === 0) return;
    const from = Math.max(Math.floor(view.from - view.length / 2), 0);
    const to = Math.ceil(view.to + view.length / 2);
    const scale = view.length / view.width;
    const columns = Math.ceil((to - from) / scale / COLUMN2);
    const { lanes, calls } = await get("lanes", { ids: ids.join(), from, to, columns });
    for (const [number, name] of Object.entries(calls)) this.calls.set(Number(number), name);
    ids.forEach((id, index) => {
      const tile = { bars: [], signals: [], ...lanes[index], from, to, scale, events };
      for (const kept of from === 0 && to >= end ? [this.near, this.whole] : [this.near]) {
        kept.delete(id);
        kept.set(id, tile);
        if (kept.size > MAX_KEPT3) kept.delete(kept.keys().next().value ?? id);
      }
    });
    this.onFetched();
  });
};
function* barsOf({ bars }, from, to) {
  const at = (index) => bars[index] ?? 0;
  for (let first = 0; first < bars.length && at(first) <= to; first += 5) {
    const [start, end, call] = [at(first), at(first + 1), at(first + 4)];
    if (end < from) continue;
    yield {
      start,
      end,
      running: at(first + 2) / 8,
      waiting: at(first + 3) / 8,
      isMixed: call === -2,
      call
    };
  }
}

// src/timeline/paint.ts
var BAR = 14;
var FLAG = 29;
var FLAG_RADIUS = 7.5;
var Painter = class {
  constructor(pen, colours, sight) {
    this.pen = pen;
    this.colours = colours;
    this.sight = sight;
  }
  pen;
  colours;
  sight;
  paint() {
    const { pen, sight } = this;
    const { left, width } = sight.view;
    pen.textBaseline = "middle";
    this.within(0, RULER, left + width, () => sight.rows.forEach((row) => this.name(row)));
    this.within(left, 0, width, () => this.ruler());
    this.within(left, RULER, width, () => {
      sight.rows.forEach((row) => this.lane(row));
      if (sight.showsSwitches) this.switches();
      sight.rows.forEach((row) => this.pins(row));
    });
    this.within(left, 0, width, () => {
      this.flags();
      this.cursor();
    });
    this.box(this.colours.line, left - 1, 0, 1, sight.height);
    this.legend();
  }
  within(x, y, width, draw4) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, width, this.sight.height - y);
    this.pen.clip();
    draw4();
    this.pen.restore();
  }
  box(colour2, x, y, width, height, alpha = 1) {
    this.pen.fillStyle = colour2;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }
  text(words, x, y, colour2, align = "left") {
    this.pen.fillStyle = colour2;
    this.pen.textAlign = align;
    this.pen.fillText(words, x, y + 0.5);
  }
  font(size, weight = 400) {
    this.pen.font = `${weight} ${size}px ${this.colours.font}`;
  }
  middle(row) {
    return RULER + (row.index + 0.5) * ROW2 - this.sight.scroll;
  }
  /** Far outside the canvas, coordinates lose their precision. */
  x(at) {
    const { view } = this.sight;
    return Math.round(Math.max(Math.min(view.x(at), view.left + view.width + 20), view.left - 20));
  }
  name(row) {
    const { colours, sight } = this;
    const [{ left, width }, y] = [sight.view, this.middle(row)];
    if (row === sight.now.row) this.box(colours.chosen, 0, y - ROW2 / 2, left + width, ROW2, 0.6);
    if (row.heading) this.box(colours.line, 0, y - ROW2 / 2, left + width, 1, 0.7);
    this.font(11);
    const id = left > 150 ? `${row.id}` : "";
    const [x, end] = [row.heading ? 14 : 26, left - 16 - this.pen.measureText(id).width];
    this.text(id, left - 10, y, colours.faint, "right");
    this.font(12, row.heading ? 600 : 400);
    let name = inert(row.name).slice(0, 40);
    const isLong = () => name.length > 2 && this.pen.measureText(name).width > end - x;
    if (!row.heading && isLong()) name = name.replace(/^thread /, "");
    while (isLong()) name = `${name.slice(0, -2)}\u2026`;
    this.text(name, x, y, colours.text);
  }
  legend() {
    const { colours } = this;
    this.font(11);
    const isWide = this.sight.view.left > 150;
    this.box(colours.hues[0] ?? "", 14, isWide ? 16 : 8, 10, 8);
    this.text("running", 29, isWide ? 20 : 12, colours.faint);
    this.box(colours.wait, isWide ? 90 : 14, isWide ? 16 : 24, 10, 8);
    this.text("waiting", isWide ? 105 : 29, isWide ? 20 : 28, colours.faint);
  }
  ruler() {
    const { view, height } = this.sight;
    const least = view.length / view.width * 120;
    const power = 10 ** Math.floor(Math.log10(least));
    const step2 = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
    this.font(11);
    for (let at = Math.max(Math.floor(view.from / step2), 0) * step2; at <= view.to; at += step2) {
      const x = Math.round(view.x(at));
      this.box(this.colours.line, x, 4, 1, height, 0.7);
      const words = time(at, step2, view.to);
      const fits = x + 8 + this.pen.measureText(words).width < view.left + view.width;
      if (fits) this.text(words, x + 5, 11, this.colours.faint);
    }
  }
  lane(row) {
    const { view, tiles } = this.sight;
    if (row.span) {
      const [start, end] = [this.x(row.span[0]), this.x(row.span[1])];
      const thickness = row.lane ? 1 : 3;
      const y = this.middle(row) - Math.ceil(thickness / 2);
      this.box(this.colours.faint, start, y, Math.max(end - start, 1), thickness, 0.35);
    }
    if (!row.lane) return;
    const [near, whole] = [tiles.near.get(row.lane.id), tiles.whole.get(row.lane.id)];
    const hue2 = this.colours.hues[hueOf(row.lane.number)] ?? "";
    this.font(10.5);
    if (near) this.bars(row, hue2, near, near.from, near.to);
    if (near && whole && near.from > view.from) this.bars(row, hue2, whole, view.from, near.from);
    if (near && whole && near.to < view.to) this.bars(row, hue2, whole, near.to, view.to);
  }
  bars(row, hue2, tile, from, to) {
    const { colours, sight } = this;
    const y = this.middle(row);
    const bars = [...barsOf(tile, Math.max(from, sight.view.from), Math.min(to, sight.view.to))];
    for (const isWait of [true, false]) {
      for (const bar of bars) {
        if ((isWait ? bar.waiting : bar.running) === 0) continue;
        const x = this.x(Math.max(bar.start, from));
        const whole = this.x(Math.min(bar.end, to)) - x;
        const width = Math.max(whole - (isWait || bar.isMixed || whole < 5 ? 0 : 1), 1);
        const alpha = isWait ? 1 : 0.35 + 0.65 * bar.running;
        this.box(isWait ? colours.wait : hue2, x, y - BAR / 2, width, BAR, alpha);
        const call = width > 30 && sight.tiles.calls.get(bar.call);
        if (call) this.label(isWait ? call : `\u2192 ${call}`, isWait, x, x + width, y);
      }
    }
  }
  /** A wait is named at its start, and a run at its end, for the call that it leads to. */
  label(words, isWait, start, end, y) {
    const { left, width } = this.sight.view;
    [start, end] = [Math.max(start, left) + 5, Math.min(end, left + width) - 5];
    if (this.pen.measureText(words).width > end - start) return;
    if (isWait) this.text(words, start, y, this.colours.faint);
    else this.text(words, end, y, this.colours.panel, "right");
  }
  switches() {
    const { view, tiles, rows } = this.sight;
    const turns = rows.flatMap((row) => {
      const tile = row.lane && tiles.near.get(row.lane.id);
      const bars = tile ? [...barsOf(tile, view.from, view.to)] : [];
      return bars.filter((bar) => bar.running > 0).map((bar) => ({ ...bar, row }));
    });
    turns.sort((a, b) => a.row.process - b.row.process || a.start - b.start);
    turns.forEach((turn, index) => {
      const last = turns[index - 1];
      if (last?.row.process !== turn.row.process || last.row === turn.row) return;
      const [x, y, toX, toY] = [
        this.x(last.end),
        this.middle(last.row),
        this.x(turn.start),
        this.middle(turn.row)
      ];
      const edge = Math.sign(toY - y) * BAR / 2;
      this.pen.strokeStyle = this.colours.faint;
      this.pen.beginPath();
      this.pen.moveTo(x - 0.5, y + edge);
      this.pen.bezierCurveTo(
        x - 0.5,
        (y + toY) / 2,
        toX + 0.5,
        (y + toY) / 2,
        toX + 0.5,
        toY - edge
      );
      this.pen.stroke();
    });
  }
  pins(row) {
    const { pen, colours } = this;
    for (const { kind, time: at } of pins(row, this.sight.tiles)) {
      const [x, y] = [this.x(at), this.middle(row)];
      const corners = kind === "signal" ? [-5, -10, 5, -10, 0, 0] : [0, -6, 5, 0, 0, 6, -5, 0];
      pen.beginPath();
      for (let at2 = 0; at2 < corners.length; at2 += 2) {
        pen.lineTo(x + (corners[at2] ?? 0), y + (corners[at2 + 1] ?? 0));
      }
      pen.closePath();
      pen.fillStyle = kind === "signal" ? colours.warm : colours.panel;
      pen.strokeStyle = kind === "signal" ? colours.panel : colours.text;
      pen.fill();
      pen.stroke();
    }
  }
  disc(x, y, radius, fill, rim) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    [this.pen.fillStyle, this.pen.strokeStyle] = [fill, rim];
    this.pen.fill();
    this.pen.stroke();
  }
  flags() {
    const { colours, sight } = this;
    this.font(10, 600);
    for (const { kind, time: at, row, label: label2 = "" } of sight.flags) {
      if (!sight.view.has(at)) continue;
      const [x, isFailure] = [this.x(at), kind === "failure"];
      const colour2 = isFailure ? colours.bad : colours.faint;
      const bottom = isFailure || !row ? sight.height : Math.max(this.middle(row), FLAG);
      this.box(colour2, x, FLAG, 1, bottom - FLAG, isFailure ? 1 : 0.45);
      this.disc(x + 0.5, FLAG, FLAG_RADIUS, isFailure ? colour2 : colours.panel, colour2);
      this.text(label2, x + 0.5, FLAG, isFailure ? colours.panel : colours.text, "center");
    }
  }
  cursor() {
    const { now, height } = this.sight;
    if (now.time === null) return;
    const [x, y] = [this.x(now.time) + 0.5, now.row ? this.middle(now.row) : 0];
    const top = FLAG + FLAG_RADIUS;
    this.box(this.colours.text, x - 0.75, top, 1.5, height - top);
    this.pen.lineWidth = 1.5;
    if (y > RULER) this.disc(x, y, 4.5, this.colours.text, this.colours.panel);
  }
};

// src/timeline/pointer.ts
var SLIP = 4;
var MAX_TIP = 400;
function showTip(words, { clientX, clientY }) {
  const tip = byId("tip");
  tip.hidden = !words;
  if (!words) return;
  tip.replaceChildren(...words.map((line) => make("div", "", inert(line.slice(0, MAX_TIP)))));
  tip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${clientY + 18}px`;
}
function listenToPointer({ canvas: canvas2, scroller, view, targetAt: targetAt2, redraw: redraw2 }) {
  let press = null;
  canvas2.onpointerdown = (event2) => {
    if (event2.button !== 0) return;
    press = { x: event2.clientX, y: event2.clientY, isDrag: false };
    canvas2.setPointerCapture(event2.pointerId);
  };
  canvas2.onpointermove = (event2) => {
    showTip(press ? void 0 : targetAt2(event2.offsetX, event2.offsetY)?.words, event2);
    if (!press) return;
    const [across, down] = [event2.clientX - press.x, event2.clientY - press.y];
    if (!press.isDrag && Math.hypot(across, down) <= SLIP) return;
    press = { x: event2.clientX, y: event2.clientY, isDrag: true };
    view.pan(-across);
    scroller.scrollTop -= down;
    redraw2();
  };
  canvas2.onpointerup = (event2) => {
    const target = press?.isDrag === false && targetAt2(event2.offsetX, event2.offsetY);
    press = null;
    if (target) go(target.go);
  };
  canvas2.onpointercancel = () => press = null;
  canvas2.onpointerleave = (event2) => showTip(void 0, event2);
  const turn = (event2) => {
    if (event2.offsetX < view.left) return;
    event2.preventDefault();
    const unit = event2.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event2.shiftKey || Math.abs(event2.deltaX) > Math.abs(event2.deltaY)) {
      view.pan((event2.deltaX || event2.deltaY) * unit);
    } else {
      const power = Math.max(
        Math.min(-event2.deltaY * unit * (event2.ctrlKey ? 0.01 : 3e-3), 1),
        -1
      );
      view.zoom(Math.exp(power), view.time(event2.offsetX));
    }
    showTip(void 0, event2);
    redraw2();
  };
  canvas2.addEventListener("wheel", turn, { passive: false });
}

// src/timeline/target.ts
var REACH = 7;
var COVERED = 3;
function doing(bar, call) {
  const length = time(bar.end - bar.start);
  if (bar.isMixed)
    return `Runs for about ${Math.round(100 * Math.min(bar.running, 1))}% of ${length}`;
  if (bar.waiting > 0) return `Waits for ${length}${call ? ` in ${call}` : ""}`;
  return `Runs for ${length}${call ? `, up to ${call}` : ""}`;
}
function title({ heading, lane }) {
  if (heading) return [`Process ${heading.pid}: ${heading.command}`, heading.fate];
  return [`Thread ${lane?.number}, id ${lane?.thread}`, ...lane?.name ? [lane.name] : []];
}
function caption(pin) {
  const name = { note: `Note ${pin.label}: `, failure: "Failure: ", signal: "", checkpoint: "" };
  return name[pin.kind] + pin.text;
}
function targetAt(sight, x, y) {
  const { view, tiles } = sight;
  const index = Math.floor((y - RULER + sight.scroll) / ROW2);
  const row = y < RULER ? void 0 : sight.rows.find((it) => it.index === index);
  const owner = row && { process: row.process, thread: row.lane?.thread };
  if (x < view.left) {
    return row ? { words: title(row), go: { ...owner, time: sight.now.time ?? 0 } } : null;
  }
  const distance = (pin2) => Math.abs(view.x(pin2.time) - x);
  const near = (row ? pins(row, tiles) : y < RULER ? sight.flags : []).filter(
    (it) => distance(it) <= REACH
  );
  const [pin, ...covered] = near.reverse().sort((a, b) => distance(a) - distance(b));
  if (pin) {
    const others = [...new Set(covered.map(caption))].slice(0, COVERED);
    const words2 = [caption(pin), `at ${pin.moment}`, ...others.map((it) => `Also here: ${it}`)];
    return { words: words2, go: { at: pin.moment } };
  }
  const at = Math.max(Math.round(view.time(x)), 0);
  const when = `at ${time(at, view.length / view.width, view.to)}`;
  const tile = row?.lane && tiles.near.get(row.lane.id);
  const [bar] = tile ? barsOf(tile, at, at) : [];
  const words = bar ? [doing(bar, tiles.calls.get(bar.call)), when] : [when];
  return { words, go: { ...owner, time: at } };
}

// src/timeline/viewport.ts
var NARROWEST = 5e3;
var AIR = 14;
var Viewport = class {
  from = 0;
  to = 1;
  /** In pixels: where the lanes begin, after their names, and how wide they are. */
  left = 0;
  width = 1;
  end = 0;
  isWhole = true;
  get length() {
    return this.to - this.from;
  }
  x(time2) {
    return this.left + (time2 - this.from) / this.length * this.width;
  }
  time(x) {
    return this.from + (x - this.left) / this.width * this.length;
  }
  /** The recording may turn out longer as it is read. */
  setEnd(end) {
    this.end = Math.max(end, NARROWEST);
    if (this.isWhole) this.showAll();
  }
  setSize(left, width) {
    [this.left, this.width] = [left, Math.max(width, 1)];
    if (this.isWhole) this.showAll();
  }
  showAll() {
    this.show(0, Infinity);
  }
  show(from, length) {
    const air = this.end * AIR / Math.max(this.width - 2 * AIR, AIR);
    const [least, most] = [-air, this.end + air];
    this.isWhole = length >= most - least;
    length = Math.min(Math.max(length, NARROWEST), most - least);
    this.from = Math.max(Math.min(from, most - length), least);
    this.to = this.from + length;
  }
  /** `fixed` stays where it is. */
  zoom(factor, fixed) {
    const length = Math.max(this.length / factor, NARROWEST);
    this.show(fixed - (fixed - this.from) / this.length * length, length);
  }
  pan(pixels) {
    if (!this.isWhole) this.show(this.time(this.left + pixels), this.length);
  }
  has(time2) {
    return this.from <= time2 && time2 <= this.to;
  }
};

// src/timeline/timeline.ts
var SHARE = 0.3;
var AHEAD = 4 * ROW2;
var Timeline = class {
  scroller = byId("timeline");
  canvas = byId("lanes");
  view = new Viewport();
  redraw = onceAFrame(() => this.draw());
  tiles = new Tiles(this.view, this.redraw);
  rows = new Rows({ processes: [], lanes: [] });
  flags = [];
  /** The scene that was last brought into sight. */
  followed = "";
  constructor() {
    const { canvas: canvas2, scroller, view, redraw: redraw2 } = this;
    listenToPointer({
      canvas: canvas2,
      scroller,
      view,
      redraw: redraw2,
      targetAt: (x, y) => targetAt(this.sight(), x, y)
    });
    scroller.addEventListener("scroll", redraw2);
    scroller.addEventListener("keydown", (event2) => event2.key === "Enter" && this.goToMiddle());
    addEventListener("resize", () => this.fit());
    palette.watch(redraw2);
    summary.watch((summary2) => this.update(summary2));
    place.watch(({ time: time2 }) => this.follow(time2));
  }
  /** Keeps the current moment where it is, if that is in sight. */
  zoom(factor) {
    const now = place.value?.time;
    const { view } = this;
    view.zoom(factor, now != null && view.has(now) ? now : view.from + view.length / 2);
    this.redraw();
  }
  pan(share) {
    this.view.pan(share * this.view.width);
    this.redraw();
  }
  showAll() {
    this.view.showAll();
    this.redraw();
  }
  goToMiddle() {
    go({ time: Math.max(Math.round(this.view.from + this.view.length / 2), 0) });
  }
  update(summary2) {
    this.rows = new Rows(summary2);
    this.flags = flags(summary2, this.rows);
    this.view.setEnd(summary2.end);
    if (summary2.isExplored && summary2.isRead && this.flags.length > 1) {
      const times = this.flags.map((flag) => flag.time);
      const [first, last] = [Math.min(...times), Math.max(...times)];
      this.view.show(first - (last - first) * 0.15, (last - first) * 1.25);
    }
    this.fit();
  }
  fit() {
    const whole = RULER + this.rows.all.length * ROW2 + 8;
    const height = Math.min(whole, Math.max(Math.round(innerHeight * SHARE), RULER + 3 * ROW2));
    this.scroller.style.height = this.canvas.style.height = `${height}px`;
    byId("lanes-extent").style.height = `${whole - height}px`;
    this.redraw();
  }
  follow(now) {
    const { view, scroller } = this;
    const row = this.sight().now.row;
    const key = `${scene.value?.moment} ${row?.index}`;
    if (now !== null && key !== this.followed) {
      this.followed = key;
      if (!view.has(now)) view.show(now - view.length / 2, view.length);
      const [top, room] = [(row?.index ?? 0) * ROW2, scroller.clientHeight - RULER - ROW2];
      if (top < scroller.scrollTop || top > scroller.scrollTop + room)
        scroller.scrollTop = top - room / 2;
    }
    this.redraw();
  }
  sight() {
    const { view, tiles, flags: flags2 } = this;
    const [scroll, height] = [this.scroller.scrollTop, this.canvas.clientHeight];
    const row = scene.value ? this.rows.of(scene.value.process, scene.value.thread) : void 0;
    const rows = this.rows.between(scroll, scroll + height - RULER);
    const [now, showsSwitches] = [
      { time: place.value?.time ?? null, row },
      !!summary.value?.isExplored
    ];
    return { view, tiles, flags: flags2, rows, scroll, height, now, showsSwitches };
  }
  draw() {
    if (!summary.value) return;
    const { canvas: canvas2, view } = this;
    const { events, end, isRead } = summary.value;
    const names = canvas2.clientWidth < 700 ? 104 : 200;
    view.setSize(names, canvas2.clientWidth - names);
    const sight = this.sight();
    const near = this.rows.between(sight.scroll - AHEAD, sight.scroll + sight.height + AHEAD);
    const isReady = this.tiles.want(
      near.flatMap((row) => row.lane?.id ?? []),
      events,
      end
    );
    new Painter(freshContext(canvas2), palette.value, sight).paint();
    const [from, to] = [view.from, view.to].map(
      (at) => time(Math.max(at, 0), view.length / 100, view.to)
    );
    canvas2.ariaLabel = `${this.rows.all.length} lanes, from ${from} to ${to}`;
    canvas2.ariaBusy = String(!(isReady && isRead));
  }
};

// src/main.ts
listenToKeys(new Timeline());
showHeader();
showSteps();
showControls();
showStack();
showVariables();
showSource();
showHistory();
void poll(async () => {
  const isFirst = summary.value === null;
  const now = await get("summary");
  summary.set(now);
  refreshPlace();
  if (isFirst) {
    showTabs(now.notes.length > 0);
    showNotes(now);
    showMessages(now.hasFleet);
    await new Promise(requestAnimationFrame);
    addEventListener("hashchange", goToAddress);
    goToAddress();
    showOutput();
  }
  return !now.isRead;
});

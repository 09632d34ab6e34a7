// A list of any length, of which only the rows in sight exist.

import { make } from "./dom";
import { onceAFrame } from "./pace";

/** Browsers lay out nothing much higher. A longer list scrolls faster than its bar. */
const MAX_HEIGHT = 15_000_000;
/** How many rows exist on each side of those in sight. */
const MARGIN = 8;

export interface Rows<Row> {
  height: number;
  /** Undefined while it is being fetched. An element is kept for as long as its row is the same. */
  at(index: number): Row | undefined;
  draw(row: Row, index: number): (Node | string)[];
  /** Classes that can change without the row. */
  classes?(row: Row, index: number): string;
  choose?(row: Row, index: number): void;
}

export class List<Row> {
  private count = 0;
  /** The row that the keyboard is at. */
  private active = 0;
  private shown = new Map<number, { row: Row; element: HTMLElement }>();
  private readonly extent = make("div", "extent");
  private readonly empty = make("p", "empty");
  readonly refresh = onceAFrame(() => this.render());

  constructor(
    private readonly element: HTMLElement,
    private readonly rows: Rows<Row>,
  ) {
    element.classList.add("list");
    element.tabIndex = 0;
    element.role = rows.choose ? "listbox" : "group";
    element.append(this.empty, this.extent);
    element.addEventListener("scroll", this.refresh);
    new ResizeObserver(this.refresh).observe(element);
    if (rows.choose) element.addEventListener("keydown", (event) => this.press(event));
  }

  /** `ifEmpty` stands in place of no rows. */
  resize(count: number, ifEmpty = ""): void {
    this.count = count;
    this.active = Math.max(Math.min(this.active, count - 1), 0);
    this.extent.style.height = `${Math.min(count * this.rows.height, MAX_HEIGHT)}px`;
    this.empty.textContent = ifEmpty;
    this.empty.hidden = count > 0;
    this.refresh();
  }

  /** Brings a row to the middle, unless it is in sight with `context` rows on each side. */
  reveal(index: number, context = 0): void {
    const { height } = this.rows;
    const [top, sight] = [this.element.scrollTop * this.speed(), this.element.clientHeight];
    if ((index - context) * height < top || (index + 1 + context) * height > top + sight) {
      this.element.scrollTop = ((index + 0.5) * height - sight / 2) / this.speed();
    }
    this.active = index;
    this.refresh();
  }

  private speed(): number {
    const [whole, sight] = [this.count * this.rows.height, this.element.clientHeight];
    return whole > MAX_HEIGHT ? (whole - sight) / (MAX_HEIGHT - sight) : 1;
  }

  private render(): void {
    const { element: list, rows } = this;
    const top = list.scrollTop * this.speed();
    const first = Math.max(Math.floor(top / rows.height) - MARGIN, 0);
    const end = Math.min(Math.ceil((top + list.clientHeight) / rows.height) + MARGIN, this.count);
    const shift = Math.round(list.scrollTop - top);
    const before = this.shown;
    this.shown = new Map();
    for (let index = first; index < end; index++) {
      const [row, old] = [rows.at(index), before.get(index)];
      if (row === undefined) continue;
      const element = old?.row === row ? old.element : this.makeRow(row, index);
      const isActive = rows.choose && index === this.active;
      element.className = `row ${rows.classes?.(row, index) ?? ""} ${isActive ? "active" : ""}`;
      element.style.top = `${index * rows.height + shift}px`;
      if (isActive) list.setAttribute("aria-activedescendant", element.id);
      this.shown.set(index, { row, element });
    }
    for (const [index, { element }] of before) {
      if (this.shown.get(index)?.element !== element) element.remove();
    }
    // Text is selected and read out in the order of the elements.
    let next = this.extent.firstChild;
    for (const { element } of this.shown.values()) {
      if (element === next) next = element.nextSibling;
      else this.extent.insertBefore(element, next);
    }
  }

  private makeRow(row: Row, index: number): HTMLElement {
    const element = make("div", "", ...this.rows.draw(row, index));
    element.id = `${this.element.id}-${index}`;
    element.style.height = `${this.rows.height}px`;
    if (this.rows.choose) {
      element.role = "option";
      // A drag that selects text is no click.
      element.onclick = () => getSelection()?.isCollapsed !== false && this.choose(index);
    }
    return element;
  }

  private choose(index: number): void {
    const row = this.rows.at(index);
    this.active = index;
    if (row !== undefined) this.rows.choose?.(row, index);
  }

  private press(event: KeyboardEvent): void {
    const page = Math.floor(this.element.clientHeight / this.rows.height);
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const move = moves[event.key];
    if (event.key === "Enter") this.choose(this.active);
    else if (move === undefined) return;
    else this.reveal(Math.max(Math.min(this.active + move, this.count - 1), 0));
    event.preventDefault();
  }
}

// Draws one frame of the timeline.

import { type Palette, hueOf } from "../theme";
import { inert, time } from "../words";
import { type Pin, pins } from "./marks";
import { ROW, RULER, type Row } from "./rows";
import { type Tile, type Tiles, barsOf } from "./tiles";
import type { Viewport } from "./viewport";

const BAR = 14;
/** The height of the flags' centres. */
export const FLAG = 29;
const FLAG_RADIUS = 7.5;

export interface Sight {
  view: Viewport;
  tiles: Tiles;
  rows: Row[];
  scroll: number;
  height: number;
  flags: Pin[];
  now: { time: number | null; row: Row | undefined };
  /** Whether to join the end of one thread's turn to the start of the next. */
  showsSwitches: boolean;
}

export class Painter {
  constructor(
    private readonly pen: CanvasRenderingContext2D,
    private readonly colours: Palette,
    private readonly sight: Sight,
  ) {}

  paint(): void {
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

  private within(x: number, y: number, width: number, draw: () => void): void {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, width, this.sight.height - y);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  private box(colour: string, x: number, y: number, width: number, height: number, alpha = 1) {
    this.pen.fillStyle = colour;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  private text(
    words: string,
    x: number,
    y: number,
    colour: string,
    align: CanvasTextAlign = "left",
  ) {
    this.pen.fillStyle = colour;
    this.pen.textAlign = align;
    this.pen.fillText(words, x, y + 0.5);
  }

  private font(size: number, weight = 400): void {
    this.pen.font = `${weight} ${size}px ${this.colours.font}`;
  }

  private middle(row: Row): number {
    return RULER + (row.index + 0.5) * ROW - this.sight.scroll;
  }

  /** Far outside the canvas, coordinates lose their precision. */
  private x(at: number): number {
    const { view } = this.sight;
    return Math.round(Math.max(Math.min(view.x(at), view.left + view.width + 20), view.left - 20));
  }

  private name(row: Row): void {
    const { colours, sight } = this;
    const [{ left, width }, y] = [sight.view, this.middle(row)];
    if (row === sight.now.row) this.box(colours.chosen, 0, y - ROW / 2, left + width, ROW, 0.6);
    if (row.heading) this.box(colours.line, 0, y - ROW / 2, left + width, 1, 0.7);
    this.font(11);
    const id = left > 150 ? `${row.id}` : "";
    const [x, end] = [row.heading ? 14 : 26, left - 16 - this.pen.measureText(id).width];
    this.text(id, left - 10, y, colours.faint, "right");
    this.font(12, row.heading ? 600 : 400);
    let name = inert(row.name).slice(0, 40);
    const isLong = () => name.length > 2 && this.pen.measureText(name).width > end - x;
    if (!row.heading && isLong()) name = name.replace(/^thread /, "");
    while (isLong()) name = `${name.slice(0, -2)}…`;
    this.text(name, x, y, colours.text);
  }

  private legend(): void {
    const { colours } = this;
    this.font(11);
    const isWide = this.sight.view.left > 150;
    this.box(colours.hues[0] ?? "", 14, isWide ? 16 : 8, 10, 8);
    this.text("running", 29, isWide ? 20 : 12, colours.faint);
    this.box(colours.wait, isWide ? 90 : 14, isWide ? 16 : 24, 10, 8);
    this.text("waiting", isWide ? 105 : 29, isWide ? 20 : 28, colours.faint);
  }

  private ruler(): void {
    const { view, height } = this.sight;
    const least = (view.length / view.width) * 120;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
    this.font(11);
    for (let at = Math.max(Math.floor(view.from / step), 0) * step; at <= view.to; at += step) {
      const x = Math.round(view.x(at));
      this.box(this.colours.line, x, 4, 1, height, 0.7);
      const words = time(at, step, view.to);
      const fits = x + 8 + this.pen.measureText(words).width < view.left + view.width;
      if (fits) this.text(words, x + 5, 11, this.colours.faint);
    }
  }

  private lane(row: Row): void {
    const { view, tiles } = this.sight;
    if (row.span) {
      const [start, end] = [this.x(row.span[0]), this.x(row.span[1])];
      const thickness = row.lane ? 1 : 3;
      const y = this.middle(row) - Math.ceil(thickness / 2);
      this.box(this.colours.faint, start, y, Math.max(end - start, 1), thickness, 0.35);
    }
    if (!row.lane) return;
    const [near, whole] = [tiles.near.get(row.lane.id), tiles.whole.get(row.lane.id)];
    const hue = this.colours.hues[hueOf(row.lane.number)] ?? "";
    this.font(10.5);
    if (near) this.bars(row, hue, near, near.from, near.to);
    if (near && whole && near.from > view.from) this.bars(row, hue, whole, view.from, near.from);
    if (near && whole && near.to < view.to) this.bars(row, hue, whole, near.to, view.to);
  }

  private bars(row: Row, hue: string, tile: Tile, from: number, to: number): void {
    const { colours, sight } = this;
    const y = this.middle(row);
    const bars = [...barsOf(tile, Math.max(from, sight.view.from), Math.min(to, sight.view.to))];
    // A brief run is widened to a pixel, which the wait after it must not cover.
    for (const isWait of [true, false]) {
      for (const bar of bars) {
        if ((isWait ? bar.waiting : bar.running) === 0) continue;
        const x = this.x(Math.max(bar.start, from));
        const whole = this.x(Math.min(bar.end, to)) - x;
        // A gap shows where an event ends a run.
        const width = Math.max(whole - (isWait || bar.isMixed || whole < 5 ? 0 : 1), 1);
        const alpha = isWait ? 1 : 0.35 + 0.65 * bar.running;
        this.box(isWait ? colours.wait : hue, x, y - BAR / 2, width, BAR, alpha);
        const call = width > 30 && sight.tiles.calls.get(bar.call);
        if (call) this.label(isWait ? call : `→ ${call}`, isWait, x, x + width, y);
      }
    }
  }

  /** A wait is named at its start, and a run at its end, for the call that it leads to. */
  private label(words: string, isWait: boolean, start: number, end: number, y: number): void {
    const { left, width } = this.sight.view;
    [start, end] = [Math.max(start, left) + 5, Math.min(end, left + width) - 5];
    if (this.pen.measureText(words).width > end - start) return;
    if (isWait) this.text(words, start, y, this.colours.faint);
    else this.text(words, end, y, this.colours.panel, "right");
  }

  private switches(): void {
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
        this.middle(turn.row),
      ];
      const edge = (Math.sign(toY - y) * BAR) / 2;
      this.pen.strokeStyle = this.colours.faint;
      this.pen.beginPath();
      this.pen.moveTo(x - 0.5, y + edge);
      this.pen.bezierCurveTo(
        x - 0.5,
        (y + toY) / 2,
        toX + 0.5,
        (y + toY) / 2,
        toX + 0.5,
        toY - edge,
      );
      this.pen.stroke();
    });
  }

  private pins(row: Row): void {
    const { pen, colours } = this;
    for (const { kind, time: at } of pins(row, this.sight.tiles)) {
      const [x, y] = [this.x(at), this.middle(row)];
      const corners = kind === "signal" ? [-5, -10, 5, -10, 0, 0] : [0, -6, 5, 0, 0, 6, -5, 0];
      pen.beginPath();
      for (let at = 0; at < corners.length; at += 2) {
        pen.lineTo(x + (corners[at] ?? 0), y + (corners[at + 1] ?? 0));
      }
      pen.closePath();
      pen.fillStyle = kind === "signal" ? colours.warm : colours.panel;
      pen.strokeStyle = kind === "signal" ? colours.panel : colours.text;
      pen.fill();
      pen.stroke();
    }
  }

  private disc(x: number, y: number, radius: number, fill: string, rim: string): void {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    [this.pen.fillStyle, this.pen.strokeStyle] = [fill, rim];
    this.pen.fill();
    this.pen.stroke();
  }

  private flags(): void {
    const { colours, sight } = this;
    this.font(10, 600);
    for (const { kind, time: at, row, label = "" } of sight.flags) {
      if (!sight.view.has(at)) continue;
      const [x, isFailure] = [this.x(at), kind === "failure"];
      const colour = isFailure ? colours.bad : colours.faint;
      const bottom = isFailure || !row ? sight.height : Math.max(this.middle(row), FLAG);
      this.box(colour, x, FLAG, 1, bottom - FLAG, isFailure ? 1 : 0.45);
      this.disc(x + 0.5, FLAG, FLAG_RADIUS, isFailure ? colour : colours.panel, colour);
      this.text(label, x + 0.5, FLAG, isFailure ? colours.panel : colours.text, "center");
    }
  }

  private cursor(): void {
    const { now, height } = this.sight;
    if (now.time === null) return;
    const [x, y] = [this.x(now.time) + 0.5, now.row ? this.middle(now.row) : 0];
    const top = FLAG + FLAG_RADIUS;
    this.box(this.colours.text, x - 0.75, top, 1.5, height - top);
    this.pen.lineWidth = 1.5;
    if (y > RULER) this.disc(x, y, 4.5, this.colours.text, this.colours.panel);
  }
}

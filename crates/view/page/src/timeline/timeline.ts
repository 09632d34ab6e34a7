// The timeline: keeps what is in sight, and draws it when anything changes.

import type { Summary } from "../api";
import { byId, freshContext } from "../dom";
import { onceAFrame } from "../pace";
import { place, scene, summary } from "../state";
import { palette } from "../theme";
import { go } from "../travel";
import { time } from "../words";
import { type Pin, flags } from "./marks";
import { Painter, type Sight } from "./paint";
import { listenToPointer } from "./pointer";
import { ROW, RULER, Rows } from "./rows";
import { targetAt } from "./target";
import { Tiles } from "./tiles";
import { Viewport } from "./viewport";

/** The most of the window's height that it takes. */
const SHARE = 0.3;
/** Lanes within so many pixels of those in sight are fetched too. */
const AHEAD = 4 * ROW;

export class Timeline {
  private readonly scroller = byId("timeline");
  private readonly canvas = byId<HTMLCanvasElement>("lanes");
  private readonly view = new Viewport();
  private readonly redraw = onceAFrame(() => this.draw());
  private readonly tiles = new Tiles(this.view, this.redraw);
  private rows = new Rows({ processes: [], lanes: [] });
  private flags: Pin[] = [];
  /** The scene that was last brought into sight. */
  private followed = "";

  constructor() {
    const { canvas, scroller, view, redraw } = this;
    listenToPointer({
      canvas,
      scroller,
      view,
      redraw,
      targetAt: (x, y) => targetAt(this.sight(), x, y),
    });
    scroller.addEventListener("scroll", redraw);
    scroller.addEventListener("keydown", (event) => event.key === "Enter" && this.goToMiddle());
    addEventListener("resize", () => this.fit());
    palette.watch(redraw);
    summary.watch((summary) => this.update(summary));
    place.watch(({ time }) => this.follow(time));
  }

  /** Keeps the current moment where it is, if that is in sight. */
  zoom(factor: number): void {
    const now = place.value?.time;
    const { view } = this;
    view.zoom(factor, now != null && view.has(now) ? now : view.from + view.length / 2);
    this.redraw();
  }

  pan(share: number): void {
    this.view.pan(share * this.view.width);
    this.redraw();
  }

  showAll(): void {
    this.view.showAll();
    this.redraw();
  }

  private goToMiddle(): void {
    go({ time: Math.max(Math.round(this.view.from + this.view.length / 2), 0) });
  }

  private update(summary: Summary): void {
    this.rows = new Rows(summary);
    this.flags = flags(summary, this.rows);
    this.view.setEnd(summary.end);
    if (summary.isExplored && summary.isRead && this.flags.length > 1) {
      // The rest is mostly the test's wait while its schedules were searched.
      const times = this.flags.map((flag) => flag.time);
      const [first, last] = [Math.min(...times), Math.max(...times)];
      this.view.show(first - (last - first) * 0.15, (last - first) * 1.25);
    }
    this.fit();
  }

  private fit(): void {
    const whole = RULER + this.rows.all.length * ROW + 8;
    const height = Math.min(whole, Math.max(Math.round(innerHeight * SHARE), RULER + 3 * ROW));
    this.scroller.style.height = this.canvas.style.height = `${height}px`;
    byId("lanes-extent").style.height = `${whole - height}px`;
    this.redraw();
  }

  private follow(now: number | null): void {
    const { view, scroller } = this;
    const row = this.sight().now.row;
    const key = `${scene.value?.moment} ${row?.index}`;
    if (now !== null && key !== this.followed) {
      this.followed = key;
      if (!view.has(now)) view.show(now - view.length / 2, view.length);
      const [top, room] = [(row?.index ?? 0) * ROW, scroller.clientHeight - RULER - ROW];
      if (top < scroller.scrollTop || top > scroller.scrollTop + room)
        scroller.scrollTop = top - room / 2;
    }
    this.redraw();
  }

  private sight(): Sight {
    const { view, tiles, flags } = this;
    const [scroll, height] = [this.scroller.scrollTop, this.canvas.clientHeight];
    const row = scene.value ? this.rows.of(scene.value.process, scene.value.thread) : undefined;
    const rows = this.rows.between(scroll, scroll + height - RULER);
    const [now, showsSwitches] = [
      { time: place.value?.time ?? null, row },
      !!summary.value?.isExplored,
    ];
    return { view, tiles, flags, rows, scroll, height, now, showsSwitches };
  }

  private draw(): void {
    if (!summary.value) return;
    const { canvas, view } = this;
    const { events, end, isRead } = summary.value;
    const names = canvas.clientWidth < 700 ? 104 : 200;
    view.setSize(names, canvas.clientWidth - names);
    const sight = this.sight();
    const near = this.rows.between(sight.scroll - AHEAD, sight.scroll + sight.height + AHEAD);
    const isReady = this.tiles.want(
      near.flatMap((row) => row.lane?.id ?? []),
      events,
      end,
    );
    new Painter(freshContext(canvas), palette.value, sight).paint();
    const [from, to] = [view.from, view.to].map((at) =>
      time(Math.max(at, 0), view.length / 100, view.to),
    );
    canvas.ariaLabel = `${this.rows.all.length} lanes, from ${from} to ${to}`;
    canvas.ariaBusy = String(!(isReady && isRead));
  }
}

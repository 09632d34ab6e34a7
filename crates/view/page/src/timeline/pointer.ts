// The mouse and the finger on the timeline: hovering, clicking, dragging and the wheel.

import { byId, make } from "../dom";
import { go } from "../travel";
import { inert } from "../words";
import type { Target } from "./target";
import type { Viewport } from "./viewport";

/** A press that moves by more pixels is a drag. */
const SLIP = 4;
const MAX_TIP = 400;

interface Surface {
  canvas: HTMLCanvasElement;
  scroller: HTMLElement;
  view: Viewport;
  targetAt: (x: number, y: number) => Target | null;
  redraw: () => void;
}

function showTip(words: string[] | undefined, { clientX, clientY }: MouseEvent): void {
  const tip = byId("tip");
  tip.hidden = !words;
  if (!words) return;
  tip.replaceChildren(...words.map((line) => make("div", "", inert(line.slice(0, MAX_TIP)))));
  tip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${clientY + 18}px`;
}

export function listenToPointer({ canvas, scroller, view, targetAt, redraw }: Surface): void {
  let press: { x: number; y: number; isDrag: boolean } | null = null;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    press = { x: event.clientX, y: event.clientY, isDrag: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    showTip(press ? undefined : targetAt(event.offsetX, event.offsetY)?.words, event);
    if (!press) return;
    const [across, down] = [event.clientX - press.x, event.clientY - press.y];
    if (!press.isDrag && Math.hypot(across, down) <= SLIP) return;
    press = { x: event.clientX, y: event.clientY, isDrag: true };
    view.pan(-across);
    scroller.scrollTop -= down;
    redraw();
  };
  canvas.onpointerup = (event) => {
    const target = press?.isDrag === false && targetAt(event.offsetX, event.offsetY);
    press = null;
    if (target) go(target.go);
  };
  canvas.onpointercancel = () => (press = null);
  canvas.onpointerleave = (event) => showTip(undefined, event);

  // Over the names, the wheel scrolls the rows as it would anyway.
  const turn = (event: WheelEvent) => {
    if (event.offsetX < view.left) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      view.pan((event.deltaX || event.deltaY) * unit);
    } else {
      // A pinch comes as small turns, with Ctrl.
      const power = Math.max(
        Math.min(-event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003), 1),
        -1,
      );
      view.zoom(Math.exp(power), view.time(event.offsetX));
    }
    showTip(undefined, event);
    redraw();
  };
  canvas.addEventListener("wheel", turn, { passive: false });
}

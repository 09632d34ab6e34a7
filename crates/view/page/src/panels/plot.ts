// A number's values, one change after another.

import type { Plot } from "../api";
import { freshContext } from "../dom";
import { palette } from "../theme";

const [LEFT, RIGHT, TOP, BOTTOM] = [64, 14, 10, 10];
/** With so many pixels for each, changes get dots. */
const ROOMY = 7;

function label(value: number): string {
  const plain = `${Number(value.toPrecision(7))}`;
  return plain.length <= 8 ? plain : value.toExponential(2).replace("+", "");
}

/** The index of the change that is drawn at `x`, of `count`. */
export function changeAt(canvas: HTMLCanvasElement, x: number, count: number): number {
  const share = (x - LEFT) / (canvas.clientWidth - LEFT - RIGHT);
  return Math.max(Math.min(Math.floor(share * count), count - 1), 0);
}

/** `current` is the index of the latest change by now. */
export function drawPlot(
  canvas: HTMLCanvasElement,
  { each, columns }: Plot,
  current: number,
): void {
  const values = columns.flatMap((column) => column ?? []);
  canvas.hidden = values.length === 0;
  if (canvas.hidden) return;
  const [pen, colours] = [freshContext(canvas), palette.value];
  const [width, height] = [canvas.clientWidth - LEFT - RIGHT, canvas.clientHeight - TOP - BOTTOM];
  const [least, most, step] = [Math.min(...values), Math.max(...values), width / columns.length];
  const y = (value: number) =>
    TOP + height * (most === least ? 0.5 : (most - value) / (most - least));
  canvas.ariaLabel = `Values from ${label(least)} to ${label(most)}`;

  Object.assign(pen, { font: `11px ${colours.font}`, textAlign: "right", textBaseline: "middle" });
  for (const value of new Set([least, most])) {
    pen.fillStyle = colours.line;
    pen.fillRect(LEFT, Math.round(y(value)), width, 1);
    pen.fillStyle = colours.faint;
    pen.fillText(label(value), LEFT - 8, y(value));
  }

  const [line, dots] = [new Path2D(), new Path2D()];
  columns.forEach((column, index) => {
    if (!column) return;
    const [x, low, high] = [LEFT + index * step, y(column[0]), y(column[1])];
    if (columns[index - 1]) line.lineTo(x, low);
    else line.moveTo(x, low);
    line.lineTo(x + step, high);
    if (step < ROOMY) return;
    dots.moveTo(x, low);
    dots.arc(x, low, 2.5, 0, 2 * Math.PI);
  });
  Object.assign(pen, {
    strokeStyle: colours.accent,
    fillStyle: colours.accent,
    lineWidth: 1.5,
    lineJoin: "round",
  });
  pen.stroke(line);
  pen.fill(dots);
  if (current >= 0) {
    pen.fillStyle = colours.text;
    pen.fillRect(Math.round(LEFT + (current / each) * step) - 0.5, 2, 1, canvas.clientHeight - 4);
  }
}

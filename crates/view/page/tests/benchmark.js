// What `bench/view` measures. The arguments are backspin and a recording. It prints JSON.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { launch, settled } from "./browser.js";

const [backspin, recording] = process.argv.slice(2);
const FRAMES = 240;

/** Runs in the page before its own script. Notes when each part is first shown. */
function watch() {
  const conditions = {
    first: () => document.getElementById("lanes")?.ariaLabel,
    whole: () => document.getElementById("lanes")?.ariaBusy === "false",
    stack: () => document.querySelector("#stack .current"),
    output: () => document.getElementById("output")?.ariaBusy === "false",
  };
  window.shown = {};
  new MutationObserver(() => {
    for (const [name, holds] of Object.entries(conditions)) {
      if (name in window.shown || !holds()) continue;
      window.shown[name] = null;
      // A task that is posted from a frame runs when that has been painted.
      requestAnimationFrame(() => setTimeout(() => (window.shown[name] = Date.now())));
    }
  }).observe(document, { subtree: true, childList: true, attributes: true });
}

/** Runs in the page. Does something before each frame, and returns the times between them. */
async function animate([what, frames]) {
  const [canvas, output] = ["lanes", "output"].map((id) => document.getElementById(id));
  const turn = (deltas) =>
    canvas.dispatchEvent(new WheelEvent("wheel", { clientX: 800, clientY: 100, ...deltas }));
  const acts = {
    zoom: (frame) => turn({ deltaY: frame < frames * 0.6 ? -25 : 25 }),
    pan: () => turn({ deltaX: 25 }),
    scroll: () => (output.scrollTop += 400),
  };
  const gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < frames;) {
    acts[what](gaps.length);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}

const browser = await launch();
let server;
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(watch);
  const began = Date.now();
  server = spawn(backspin, ["view", recording], { stdio: ["ignore", "ignore", "pipe"] });
  const said = String(await once(server.stderr, "data"));
  await page.goto(/http:\S+\//.exec(said)?.[0] ?? said);
  await page.waitForFunction(() => Object.values(window.shown).filter(Boolean).length === 4);
  const shown = Object.entries(await page.evaluate(() => window.shown));
  const [facts, frames] = [await page.locator("#facts").textContent(), {}];
  for (const what of ["zoom", "pan", "scroll"]) {
    frames[what] = await page.evaluate(animate, [what, FRAMES]);
    await settled(page);
  }
  const delays = Object.fromEntries(shown.map(([name, time]) => [name, time - began]));
  console.log(JSON.stringify({ facts, delays, frames }));
} finally {
  server?.kill();
  await browser.close();
}

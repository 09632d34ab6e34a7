// On a recording of tests/inputs/view/bakery.c, with a note at 1:40.

import assert from "node:assert/strict";
import { sees, settled, withPage } from "./browser.js";

const LINE = "#source .current";

async function press(page, key) {
  await page.keyboard.press(key);
  await settled(page);
}

const moment = (page) => page.locator("#moment").inputValue();

/** Moves along the timeline at the height `y` until its tip has `words`, and returns how far. */
async function hover(page, y, words) {
  const x = await page.evaluate(
    ([y, words]) => {
      const canvas = document.getElementById("lanes");
      const clientY = canvas.getBoundingClientRect().top + y;
      for (let clientX = 0; clientX < innerWidth; clientX += 2) {
        canvas.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
        const tip = document.getElementById("tip");
        if (!tip.hidden && new RegExp(words).test(tip.textContent)) return clientX;
      }
    },
    [y, words],
  );
  assert.notEqual(x, undefined, `nothing at ${y} says ${words}`);
  return x;
}

async function opensAtTheFailure(page) {
  await sees(page, "#failure", "SIGSEGV");
  await sees(page, LINE, "// crashes");
  await sees(page, "#output .current", "customer 14 pays");
  await page.locator("#stack .row", { hasText: /^main/ }).click();
  await sees(page, LINE, "// sells");
}

async function showsTheHistoryOfAValue(page) {
  const value = (name) =>
    page.locator(".variable", { has: page.locator(`.name:text-is("${name}")`) }).locator(".value");
  assert.equal(await value("customer").textContent(), "15");
  await value("customer").click();
  await sees(page, "#history-facts", "in this call of main");
  await sees(page, "#changes .current", /^#\d+15main at bakery\.c/);
  await press(page, "d");
  assert.equal(await value("loaf").textContent(), "0x0");
  await page.getByRole("button", { name: "from", exact: true }).click();
  await page.locator('.variable [aria-expanded="false"]').first().waitFor();

  await press(page, "h");
  await page.keyboard.type("shelf.count\n");
  await sees(page, "#history-facts", "29 values");
  await sees(page, "#changes .current", "#290sell");
  const plot = page.locator("#plot");
  assert.match(await plot.getAttribute("aria-label"), /^Values from 0 to 1[1-4]$/);
  const { width } = await plot.boundingBox();
  await plot.click({ position: { x: 64 + ((width - 78) * 3.5) / 29, y: 20 } });
  await sees(page, LINE, "shelf.count++");
  await sees(page, "#changes .current", "#43bake at bakery.c");

  await press(page, "h");
  await page.keyboard.type("shelve\n");
  await sees(page, "#changes .empty", "shelve");
  await press(page, "x");
  await press(page, "u");
}

async function goesToALineOfOutput(page) {
  await page.locator("#output").evaluate((list) => (list.scrollTop = 0));
  await page.locator("#output .row", { hasText: "baked spelt" }).first().click();
  await sees(page, LINE, "// bakes");
  await sees(page, "#status", "write(1, ");
  assert.match(await page.locator("#thread option:checked").textContent(), /spelt/);
  await sees(page, "#output .dim", "baked");
}

async function keepsTheMomentInTheAddress(page) {
  await press(page, "n");
  await sees(page, LINE, "usleep(9000)");
  const stepped = await moment(page);
  assert(page.url().includes(`#at=${stepped}&`));
  await page.reload();
  await sees(page, LINE, "usleep(9000)");
  await press(page, "c");
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(/^backspin debug \S+\/run --at (\S+)$/.exec(copied)?.[1], stepped);
  await page.getByRole("button", { name: "Step back over a line" }).click();
  await sees(page, LINE, "// bakes");
  await page.goBack();
  await sees(page, LINE, "// sells");
}

async function showsLanesAndMarks(page) {
  const [ruler, process, main, baker] = [29, 52, 76, 100];
  await hover(page, ruler, "Failure: SIGSEGV");
  await hover(page, ruler, "Note 1: the loader");
  await hover(page, process, "Checkpoint");
  await hover(page, main, "SIGUSR1");
  await hover(page, baker, "Runs for");
  const x = await hover(page, baker, "Waits for [\\d.]+ ms in clock_nanosleep");
  await page.locator("#lanes").click({ position: { x: x + 4, y: baker } });
  await sees(page, "#stack .current", "bake");
}

async function zoomsAndPans(page) {
  const range = () => page.locator("#lanes").getAttribute("aria-label");
  const seen = [await range()];
  await page.locator("#lanes").hover({ position: { x: 700, y: 60 } });
  await page.mouse.wheel(0, -300);
  await page.waitForFunction((old) => document.getElementById("lanes").ariaLabel !== old, seen[0]);
  for (const key of ["+", "ArrowRight"]) {
    await press(page, key);
    seen.push(await range());
  }
  assert.equal(new Set(seen).size, 3);
  await press(page, "0");
  assert.equal(await range(), seen[0]);
}

async function needsNoMouse(page) {
  await press(page, "g");
  await page.keyboard.type("1\n");
  await settled(page);
  assert.equal(await moment(page), "1:40");
  await press(page, ".");
  assert.equal(await moment(page), "1:41");
  for (const key of ["o", "End", "ArrowUp", "Enter"]) await press(page, key);
  await sees(page, "#output .current", "customer 13");
  await press(page, "g");
  await page.keyboard.type("soon\n");
  await sees(page, "#status", "a moment looks like");
  await press(page, "?");
  await sees(page, "#help", "Go to the failure");
  await press(page, "Escape");
  await press(page, "x");
  await sees(page, LINE, "// crashes");
}

async function fitsThemesAndNarrowWindows(page) {
  const lightness = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  assert((await lightness()) > 200);
  await page.emulateMedia({ colorScheme: "dark" });
  await settled(page);
  assert((await lightness()) < 50);
  await press(page, "m");
  assert((await lightness()) > 200);
  await page.setViewportSize({ width: 390, height: 800 });
  await settled(page);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
}

await withPage(async (page) => {
  await opensAtTheFailure(page);
  await showsTheHistoryOfAValue(page);
  await goesToALineOfOutput(page);
  await keepsTheMomentInTheAddress(page);
  await showsLanesAndMarks(page);
  await zoomsAndPans(page);
  await needsNoMouse(page);
  await fitsThemesAndNarrowWindows(page);
});

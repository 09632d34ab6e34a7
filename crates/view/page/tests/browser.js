// Opens the page in Chromium, and the few things that every test does there.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** Milliseconds. Only a hang should reach this, however loaded the machine is. */
const TIME_LIMIT = 60_000;

export function launch() {
  const paths = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = paths.find((path) => existsSync(path));
  assert(executablePath, "there is no chromium on the PATH; scripts/setup installs it");
  return chromium.launch({ executablePath, args: ["--disable-quic"], timeout: TIME_LIMIT });
}

/** Runs `test` on the page whose URL is the first argument. The page may log no error. */
export async function withPage(test) {
  const browser = await launch();
  try {
    const permissions = ["clipboard-read", "clipboard-write"];
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, permissions });
    const errors = [];
    page.setDefaultTimeout(TIME_LIMIT);
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => {
      const isRefusal = /status of (400|409|422)/.test(message.text());
      if (message.type() === "error" && !isRefusal) errors.push(message.text());
    });
    await page.goto(process.argv[2]);
    await page.locator("#stack .current").waitFor();
    await settled(page);
    await test(page);
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

/** Waits until nothing is being fetched or replayed, and that has been drawn. */
export async function settled(page) {
  const frames = () =>
    page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  await frames();
  await page.waitForFunction(() => !document.querySelector('[aria-busy="true"]'));
  await frames();
}

/** Waits until an element that `selector` finds has `text`. */
export function sees(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

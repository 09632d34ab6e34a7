// Takes the manual's picture, of a recording of tests/inputs/view/bakery.c:
// node screenshot.js URL FILE [dark]

import { sees, settled, withPage } from "./browser.js";

await withPage(async (page) => {
  if (process.argv[4] === "dark") await page.keyboard.press("m");
  await page.keyboard.press("h");
  await page.keyboard.type("shelf.count\n");
  await sees(page, "#changes .current", "sell");
  await settled(page);
  await page.screenshot({ path: process.argv[3] });
});

// On a shell that is given markup, prints it with control characters, and then counts to 999,999.
// A note has the same markup.

import assert from "node:assert/strict";
import { sees, withPage } from "./browser.js";

const MARKUP = "<img src=x onerror=alert(1)>";

await withPage(async (page) => {
  const first = await page.locator("#output .text").first().textContent();
  assert.equal(first, `${MARKUP}\\e[31m\\u202e`);
  await sees(page, "#command", "onerror");
  await sees(page, "#notes", MARKUP);
  assert.equal(await page.locator("img").count(), 1);

  await sees(page, "#output-facts", "1,000,000 lines");
  await page.locator("#output").press("End");
  const last = page.locator("#output .row", { hasText: "999999" });
  await last.click();
  await sees(page, "#output .current", "999999");
  assert((await page.locator("#output .row").count()) < 100);
});

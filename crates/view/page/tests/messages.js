// On the crash of tests/inputs/fleet/shop.c, between nginx and redis.

import assert from "node:assert/strict";
import { sees, settled, withPage } from "./browser.js";

await withPage(async (page) => {
  const names = await page.locator(".party b").allTextContents();
  assert.deepEqual(names.slice(0, 4), ["10.9.0.1", "nginx", "shop", "redis-server"]);
  const [request, answer] = [".message:has-text('GET /share/none')", ".message:last-of-type"];
  assert.equal(await page.locator(request).count(), 2);
  await sees(page, answer, String.raw`$1\r\n0\r\n`);
  const [wrote, read] = [`${answer} .wrote`, `${answer} .read`].map((it) => page.locator(it));
  assert((await wrote.boundingBox()).x > (await read.boundingBox()).x);

  await wrote.click();
  await sees(page, "#messages-command", /^backspin debug s3:.*-peer-.* --at \d+:\d+$/);
  await read.press("Enter");
  await settled(page);
  await sees(page, "#stack", "ask_redis");
  await page.keyboard.press("e");
  await page.locator("#output").waitFor();
  assert(await page.locator("#messages").isHidden());
});

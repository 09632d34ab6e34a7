// On what `explore` finds in tests/inputs/bugs/lost_update.c.

import assert from "node:assert/strict";
import { sees, settled, withPage } from "./browser.js";

await withPage(async (page) => {
  await sees(page, '[role="tab"][aria-selected="true"]', "Interleaving");
  await sees(page, "#source .current", "assert(bytes_sent");
  await sees(page, "#notes .error", "thread 1 gets SIGABRT");
  const preempted = page.locator("#notes .row", { hasText: "is preempted by" });
  assert.equal(await preempted.locator(".rail").count(), 3);
  const thread = (await preempted.locator("b").textContent()).trim();
  await preempted.click();
  await settled(page);
  await sees(page, "#source .current", "bytes_sent = saturating_add");
  await sees(page, "#notes .current", "is preempted by");
  assert((await page.locator("#thread option:checked").textContent()).startsWith(`${thread} `));
});

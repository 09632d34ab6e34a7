// Draws the timeline from the journal first, and only then asks for anything that needs a replay.

import { get } from "./api";
import { listenToKeys } from "./keys";
import { poll } from "./pace";
import { showControls } from "./panels/controls";
import { showHeader } from "./panels/header";
import { showHistory } from "./panels/history";
import { showMessages } from "./panels/messages";
import { showNotes } from "./panels/notes";
import { showOutput } from "./panels/output";
import { showSource } from "./panels/source";
import { showStack } from "./panels/stack";
import { showSteps } from "./panels/steps";
import { showTabs } from "./panels/tabs";
import { showVariables } from "./panels/variables";
import { summary } from "./state";
import { Timeline } from "./timeline/timeline";
import { goToAddress, refreshPlace } from "./travel";

listenToKeys(new Timeline());
showHeader();
showSteps();
showControls();
showStack();
showVariables();
showSource();
showHistory();

void poll(async () => {
  const isFirst = summary.value === null;
  const now = await get("summary");
  summary.set(now);
  refreshPlace();
  if (isFirst) {
    showTabs(now.notes.length > 0);
    showNotes(now);
    showMessages(now.hasFleet);
    await new Promise(requestAnimationFrame);
    addEventListener("hashchange", goToAddress);
    goToAddress();
    showOutput();
  }
  return !now.isRead;
});

// What was recorded, and what went wrong.

import { byId } from "../dom";
import { summary } from "../state";
import { go } from "../travel";
import { count, inert, time } from "../words";

export function showHeader(): void {
  const button = byId("failure");
  button.onclick = () => go({ at: "failure" });
  summary.watch(({ command, failure, processes, events, end, isRead, warning }) => {
    document.title = `${inert(command)} · backspin`;
    byId("command").textContent = byId("command").title = inert(command);
    button.hidden = !failure;
    button.textContent = inert(failure?.text ?? "");
    button.title = `Go to the failure (x): ${button.textContent}`;
    const facts = [
      time(end),
      count(processes.length, "process", "processes"),
      count(events, "event") + (isRead ? "" : " so far"),
    ];
    byId("facts").textContent = byId("facts").title = inert(
      [...facts, ...(warning ? [warning] : [])].join(" · "),
    );
    byId("facts").classList.toggle("bad", warning !== null);
  });
}

// The notes and the history share one panel.

import { byId } from "../dom";

const TABS = ["notes", "history"] as const;

export function openTab(chosen: (typeof TABS)[number]): void {
  for (const tab of TABS) {
    byId(`${tab}-tab`).ariaSelected = String(tab === chosen);
    byId(`${tab}-pane`).hidden = tab !== chosen;
  }
}

export function showTabs(hasNotes: boolean): void {
  for (const tab of TABS) byId(`${tab}-tab`).onclick = () => openTab(tab);
  byId("notes-tab").hidden = !hasNotes;
  openTab(hasNotes ? "notes" : "history");
}

// The single moments that the timeline points at, and where each is drawn.

import type { Summary } from "../api";
import type { Row, Rows } from "./rows";
import type { Tiles } from "./tiles";

export interface Pin {
  kind: "checkpoint" | "signal" | "note" | "failure";
  time: number;
  moment: string;
  text: string;
  row: Row | undefined;
  /** What a note's flag says. */
  label?: string;
}

/** Those that have a flag in the ruler. */
export function flags({ notes, failure }: Summary, rows: Rows): Pin[] {
  const marks = [
    ...notes.map((note, index) => ({ ...note, kind: "note" as const, label: `${index + 1}` })),
    ...(failure ? [{ ...failure, kind: "failure" as const, label: "!" }] : []),
  ];
  return marks.flatMap(({ time, process, thread, ...rest }) =>
    time === null ? [] : [{ ...rest, time, row: rows.of(process, thread) }],
  );
}

/** Those that lie in a row. */
export function pins(row: Row, tiles: Tiles): Pin[] {
  const signals = (row.lane && tiles.near.get(row.lane.id)?.signals) ?? [];
  const checkpoints = row.heading?.checkpoints ?? [];
  return [
    ...checkpoints.map((it) => ({ ...it, kind: "checkpoint" as const, text: "Checkpoint", row })),
    ...signals.map((it) => ({ ...it, kind: "signal" as const, row })),
  ];
}

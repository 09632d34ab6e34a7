// The rows of the timeline. A process has one, and one more for each thread if it has several.

import type { Lane, Process, Span, Summary } from "../api";
import { threadName } from "../words";

export const RULER = 40;
export const ROW = 24;

export interface Row {
  index: number;
  process: number;
  /** Only on a process's own row. */
  heading: Process | null;
  lane: (Lane & { id: number; number: number }) | null;
  name: string;
  id: number;
  span: Span | null;
}

export class Rows {
  readonly all: Row[] = [];
  private readonly byKey = new Map<string, Row>();

  constructor({ processes, lanes }: Pick<Summary, "processes" | "lanes">) {
    const threads = processes.map(() => [] as NonNullable<Row["lane"]>[]);
    lanes.forEach((lane, id) => {
      const own = threads[lane.process];
      own?.push({ ...lane, id, number: own.length + 1 });
    });
    // A vfork child is a thread of its parent for an instant, and has a row as a process.
    const children = new Set(processes.map(({ parent, pid }) => `${parent} ${pid}`));
    processes.forEach((heading, process) => {
      const own = threads[process]?.filter((it) => !children.has(`${process} ${it.thread}`)) ?? [];
      const lane = own.length === 1 ? (own[0] ?? null) : null;
      this.add({ process, heading, lane, name: heading.name, id: heading.pid, span: heading.span });
      for (const each of lane ? [] : own) {
        const name = threadName(each.number, each.name);
        this.add({ process, heading: null, lane: each, name, id: each.thread, span: each.span });
      }
    });
  }

  private add(fields: Omit<Row, "index">): void {
    const row = { ...fields, index: this.all.length };
    this.all.push(row);
    if (row.heading) this.byKey.set(`${row.process}`, row);
    if (row.lane) this.byKey.set(`${row.process} ${row.lane.thread}`, row);
  }

  /** That of a thread, or else of its process. */
  of(process: number | null, thread: number | null): Row | undefined {
    return this.byKey.get(`${process} ${thread}`) ?? this.byKey.get(`${process}`);
  }

  /** Those that reach between two heights. */
  between(top: number, bottom: number): Row[] {
    return this.all.slice(Math.max(Math.floor(top / ROW), 0), Math.ceil(bottom / ROW));
  }
}

// What the server answers. Times are nanoseconds since the recording's start.

export type Span = [number, number];

export interface Mark {
  moment: string;
  text: string;
  process: number | null;
  /** These two are null until the log has been read that far. */
  thread: number | null;
  time: number | null;
}

export interface Process {
  pid: number;
  parent: number | null;
  name: string;
  command: string;
  fate: string;
  span: Span | null;
  checkpoints: { moment: string; time: number }[];
}

export interface Lane {
  process: number;
  thread: number;
  name: string | null;
  span: Span | null;
}

export interface Summary {
  command: string;
  debug: string;
  end: number;
  events: number;
  isRead: boolean;
  isExplored: boolean;
  hasFleet: boolean;
  warning: string | null;
  processes: Process[];
  /** A lane's id is its index. */
  lanes: Lane[];
  notes: Mark[];
  failure: Mark | null;
}

export interface Picture {
  /** Five numbers each: start, end, eighths of running and of waiting, and a call's number. */
  bars: number[];
  signals: { time: number; moment: string; text: string }[];
}

export interface Frame {
  function: string | null;
  module: string | null;
  offset: string;
  file: string | null;
  line: number | null;
  source: number | null;
}

export interface Variable {
  name: string;
  type: string;
  value: string;
  isArgument: boolean;
  expression: string;
  parts: Variable[];
}

export interface Scene {
  moment: string;
  process: number;
  thread: number;
  threads: number[];
  frame: number;
  frames: Frame[];
  variables: Variable[];
  variablesError: string | null;
  notice: string | null;
}

/** Some rows of a list that may still be growing. */
export interface Page<Row> {
  count: number;
  isDone: boolean;
  error: string | null;
  rows: Row[];
}

export interface Line {
  moment: string;
  isError: boolean;
  text: string;
}

export interface Change {
  index: number;
  moment: string;
  thread: number;
  value: string;
  writer: string;
}

export interface Plot {
  /** How many changes a column stands for. */
  each: number;
  columns: (Span | null)[];
}

export interface Party {
  name: string;
  detail: string;
  /** Null if there is no recording of it. */
  debug: string | null;
  isOwn: boolean;
}

export interface End {
  party: number;
  moment: string | null;
  row: number;
}

export interface Message {
  from: End;
  to: End;
  text: string;
  isInferred: boolean;
}

interface Gets {
  summary: Summary;
  lanes: { lanes: (Picture | null)[]; calls: Record<string, string> };
  output: Page<Line> & { dropped: number };
  place: { time: number | null; written: number };
  event: string | null;
  source: { text: string; isNewer: boolean };
  changes: Page<Change> & { total: number; reached: number | null; remark: string | null };
  plot: Plot;
  messages: { parties: Party[]; messages: Message[] };
}

interface Posts {
  go: Scene;
  step: Scene;
  stop: null;
  history: number;
  forget: null;
}

export type Answer<Path extends keyof Gets> = Gets[Path];
export type Query = Record<string, string | number | boolean | null | undefined>;

/** A newer request has taken this one's place. */
export class Superseded extends Error {}

async function ask<T>(method: string, path: string, query: Query): Promise<T> {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const response = await fetch(`${path}?${search}`, { method }).catch(() => {
    throw new Error("backspin view has ended; start it again");
  });
  const answer: unknown = await response.json();
  if (response.ok) return answer as T;
  throw new (response.status === 409 ? Superseded : Error)((answer as { error: string }).error);
}

export const get = <Path extends keyof Gets>(path: Path, query: Query = {}) =>
  ask<Gets[Path]>("GET", path, query);

export const post = <Path extends keyof Posts>(path: Path, query: Query = {}) =>
  ask<Posts[Path]>("POST", path, query);

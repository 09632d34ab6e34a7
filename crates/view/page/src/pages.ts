// The rows of a list that the server has, fetched as they come into sight.

import { oneAtATime } from "./pace";

const SIZE = 200;
const MAX_KEPT = 64;
/** A list that is scrolled quickly leaves all but the last few pages unseen. */
const MAX_WANTED = 3;

export class Pages<Row> {
  private readonly kept = new Map<number, Row[]>();
  /** Those that are shown until they have been fetched again. */
  private readonly stale = new Set<number>();
  private wanted: number[] = [];

  constructor(
    private readonly fetch: (range: { first: number; count: number }) => Promise<Row[]>,
    private readonly onFetched: () => void,
  ) {}

  at(index: number): Row | undefined {
    const page = Math.floor(index / SIZE);
    if ((!this.kept.has(page) || this.stale.has(page)) && !this.wanted.includes(page)) {
      this.wanted = [page, ...this.wanted].slice(0, MAX_WANTED);
      this.load();
    }
    return this.kept.get(page)?.[index % SIZE];
  }

  /** The rows from `index` on may have changed. */
  doubt(index: number): void {
    for (const page of [...this.kept.keys(), ...this.wanted]) {
      if ((page + 1) * SIZE > index) this.stale.add(page);
    }
  }

  private readonly load = oneAtATime(async () => {
    for (let page; (page = this.wanted[0]) !== undefined;) {
      const fetched = page;
      this.stale.delete(page);
      const rows = await this.fetch({ first: page * SIZE, count: SIZE }).finally(() => {
        this.wanted = this.wanted.filter((other) => other !== fetched);
      });
      // A row that is as it was keeps its element, which may be being clicked.
      const old = this.kept.get(page) ?? [];
      const keep = (row: Row, at: number) =>
        JSON.stringify(row) === JSON.stringify(old[at]) ? (old[at] ?? row) : row;
      this.kept.delete(page);
      this.kept.set(page, rows.map(keep));
      for (const oldest of [...this.kept.keys()].slice(0, -MAX_KEPT)) this.kept.delete(oldest);
      this.onFetched();
    }
  });
}

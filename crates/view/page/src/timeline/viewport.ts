// The stretch of time that is in sight, and where on the canvas each time is.

/** Nanoseconds. An event's time is good to a few thousand. */
const NARROWEST = 5000;
/** The pixels that are left free on each side of the whole. */
const AIR = 14;

export class Viewport {
  from = 0;
  to = 1;
  /** In pixels: where the lanes begin, after their names, and how wide they are. */
  left = 0;
  width = 1;
  private end = 0;
  private isWhole = true;

  get length(): number {
    return this.to - this.from;
  }

  x(time: number): number {
    return this.left + ((time - this.from) / this.length) * this.width;
  }

  time(x: number): number {
    return this.from + ((x - this.left) / this.width) * this.length;
  }

  /** The recording may turn out longer as it is read. */
  setEnd(end: number): void {
    this.end = Math.max(end, NARROWEST);
    if (this.isWhole) this.showAll();
  }

  setSize(left: number, width: number): void {
    [this.left, this.width] = [left, Math.max(width, 1)];
    if (this.isWhole) this.showAll();
  }

  showAll(): void {
    this.show(0, Infinity);
  }

  show(from: number, length: number): void {
    const air = (this.end * AIR) / Math.max(this.width - 2 * AIR, AIR);
    const [least, most] = [-air, this.end + air];
    this.isWhole = length >= most - least;
    length = Math.min(Math.max(length, NARROWEST), most - least);
    this.from = Math.max(Math.min(from, most - length), least);
    this.to = this.from + length;
  }

  /** `fixed` stays where it is. */
  zoom(factor: number, fixed: number): void {
    const length = Math.max(this.length / factor, NARROWEST);
    this.show(fixed - ((fixed - this.from) / this.length) * length, length);
  }

  pan(pixels: number): void {
    if (!this.isWhole) this.show(this.time(this.left + pixels), this.length);
  }

  has(time: number): boolean {
    return this.from <= time && time <= this.to;
  }
}

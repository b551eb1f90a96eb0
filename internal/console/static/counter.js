const KEPT = 60_000;
const SMOOTHED = 10_000;

/** The last minute's readings of a number, from which its rate follows. */
export class Counter {
  /** @type {{at: number, value: number}[]} */
  readings = [];

  /** @param {number} value */
  note(value) {
    const at = performance.now();
    this.readings = [...this.readings.filter(reading => at - reading.at <= KEPT), {at, value}];
  }

  /** How much it has grown in the last span, and in how many seconds. @param {number} span */
  growth(span) {
    const last = this.readings[this.readings.length - 1];
    const first = this.readings.find(reading => last.at - reading.at <= span) ?? last;
    return {by: last.value - first.value, seconds: (last.at - first.at) / 1000};
  }

  /** Is undefined until there are two readings. */
  get rate() {
    const {by, seconds} = this.growth(SMOOTHED);
    return seconds > 0 ? Math.max(by, 0) / seconds : undefined;
  }

  /** The rate between each reading and the next, at its time on the wall clock. @returns {[number, number][]} */
  get rates() {
    return this.readings.slice(1).map(({at, value}, i) => {
      const before = this.readings[i];
      return [performance.timeOrigin + at, Math.max(value - before.value, 0) * 1000 / (at - before.at)];
    });
  }
}

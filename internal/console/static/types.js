// The shapes of the API's answers, as openapi.yaml has them.

/** @typedef {{name: string, partitions: {first: number, next: number}[], events: number, bytes: number, compact: boolean, retention_seconds: number, retention_size: number}} Topic */
/** @typedef {{read: number, written: number, late: number, failed: number, skipped: number, expired: number}} Counts */
/** @typedef {{number: number, name: string, in: number, out: number, waiting?: number, until?: string}} Step */
/** @typedef {{topic: string, partition: number, advice: string}} Hold */
/** @typedef {{name: string, role: string, running: boolean, trouble?: string, lag: number, total: Counts, done?: number, size?: number, clock?: string, held_by?: Hold, steps?: Step[]}} Part */
/** @typedef {{namespace: string, topics: Topic[], parts: Part[]}} Status */
/** @typedef {{name: string, role: string, kind?: string, from?: string[], sides?: string[], to?: string[], late?: string, failed?: string}} Link */
/** @typedef {{topic: string, partition: number, checkpoint: number, next: number, lag: number, expired: number, owner?: string}} GroupPartition */
/** @typedef {{name: string, kind: string, lag: number, members: {id: string, client: string, expires: string}[], partitions: GroupPartition[]}} Group */
/** @typedef {{name: string, from: string, lock: string, attempts: number, fifo: boolean, backlog: number, waiting: number, locked: number, delayed: number, delivered: number, acked: number, failed: number, expired: number}} Queue */
/** @typedef {{text?: string, base64?: string, size: number, cut?: boolean}} Clip */
/** @typedef {{partition: number, offset: number, time: string, arrived: string, key: Clip | null, headers: [Clip, Clip][], more_headers?: number, body: Clip}} Glimpse */
/** @typedef {{examined: number, left: number, failed: number, failure?: string, unseen?: string[]}} Effort */
/** @typedef {{events: Glimpse[], next: string, effort: Effort}} Found */
/** @typedef {{lines: {group: string, points: {time: string, count: number, mean: number, min: number, max: number}[]}[], groups: number, effort: Effort}} Chart */
/** @typedef {{line: number, column: number, message: string, warning?: boolean}} Finding */
/** @typedef {{key?: string, time: string, live?: unknown, replayed?: unknown}} Difference */
/** @typedef {{events: number, bytes: number, units_64kb: number}} Load */
/** @typedef {{in: Load, out: Load, throttled: number, slowed_seconds: number}} Meter */
/** @typedef {{since: string, throughput_units: number, total: Meter, policies: Record<string, Meter>, publishers: Record<string, Meter>}} Usage */

/** A visit to a page. Its signal ends when the user leaves. @typedef {{name: string, signal: AbortSignal}} Visit */
/** @typedef {() => import('./dom.js').Child} View */

export {};

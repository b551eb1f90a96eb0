// Decides what deserves a mark.

/** @import {Thing} from './hub.js' */
import {count, duration, plural, sentence, short} from './format.js';

/** The label fits on a node of the graph. @typedef {{level: 'bad' | 'warn' | 'note', label: string, text: string}} Trouble */

/** How long a clock stands still, or a lag grows, before that is marked. */
const PATIENCE = 8000;
const SMALL_LAG = 1000;

/** @param {Trouble} trouble */
export const severity = trouble => ['note', 'warn', 'bad'].indexOf(trouble.level);

/** @param {Map<string, Thing>} things */
export function findTrouble(things) {
  for (const thing of things.values()) {
    thing.trouble.push(...ofPart(thing), ...ofLag(thing), ...ofLosses(thing));
    const hold = stalled(thing) && thing.part?.held_by;
    if (!hold) continue;
    const still = duration(Math.round((performance.now() - thing.clockMoved) / 1000));
    const text = `Its clock has stood for at least ${still}, held by partition ${hold.partition} of ${hold.topic}. ${sentence(hold.advice)}`;
    thing.trouble.unshift({level: 'warn', label: 'clock is held', text});
    things.get(`topic/${hold.topic}`)?.trouble.push({level: 'note', label: 'holds a clock', text: `Partition ${hold.partition} holds back the clock of ${thing.name}.`});
  }
  for (const thing of things.values()) thing.trouble.sort((a, b) => severity(b) - severity(a));
}

/** @param {Thing} thing */
const stalled = thing => performance.now() - thing.clockMoved > PATIENCE;

/** @param {Thing} thing @returns {Generator<Trouble>} */
function* ofPart({part}) {
  if (part?.trouble) yield {level: 'bad', label: part.running ? 'retrying' : 'stopped', text: part.trouble};
  else if (part && !part.running && part.role !== 'source') yield {level: 'warn', label: 'not running', text: 'It is not running in this process.'};
}

/** @param {Thing} thing @returns {Generator<Trouble>} */
function* ofLag({lag, lagged, passed, role, group}) {
  const {by, seconds} = lagged.growth(2 * PATIENCE);
  if (seconds * 1000 >= PATIENCE && by > SMALL_LAG && lag > 2 * (passed.rate ?? 0)) {
    yield {level: 'warn', label: 'falling behind', text: `Its lag is ${count(lag)}, and has grown by ${count(by)} in ${duration(Math.round(seconds))}.`};
  } else if (role === 'group' && lag > 0 && !group?.members.length) {
    yield {level: 'note', label: 'no members', text: `It has no members, and ${plural(lag, 'event')} to read.`};
  }
}

/** @param {Thing} thing @returns {Generator<Trouble>} */
function* ofLosses({part, queue, group, role}) {
  const {failed = 0, late = 0, skipped = 0, expired = 0} = {...queue, ...part?.total};
  if (failed) yield {level: 'warn', label: `${short(failed)} failed`, text: `${plural(failed, 'event')} failed.`};
  if (skipped) yield {level: 'warn', label: `${short(skipped)} skipped`, text: `It could make no event of ${plural(skipped, 'record')}: see the log.`};
  if (expired || role === 'group' && group?.partitions.some(partition => partition.expired)) {
    yield {level: 'warn', label: 'events expired', text: 'Retention removed events before it read them.'};
  }
  if (late) yield {level: 'note', label: `${short(late)} late`, text: `${plural(late, 'event')} came late.`};
}

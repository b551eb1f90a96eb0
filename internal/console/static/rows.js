// Tables of JSON rows, with a column for each field.

/** @import {Child} from './dom.js' */
/** @import {Column} from './widgets.js' */
import {h} from './dom.js';
import {cut} from './format.js';
import {isObject} from './json.js';

const MAX_COLUMNS = 30;
const MAX_CELL = 160;

/** A row that is not an object has one field. @param {unknown} row */
export const fieldsOf = row => new Map(Object.entries(isObject(row) ? row : row === undefined ? {} : {value: row}));

/** @param {unknown} value @returns {Child} */
export function cell(value) {
  if (value === undefined || value === null) return h('span.faint', null, value === null && 'null');
  return h('bdi', null, cut(typeof value === 'string' ? value.replace(/^(\d{4}-\d\d-\d\d)T([\d:.]+)Z$/, '$1 $2') : JSON.stringify(value), MAX_CELL));
}

/**
 * @template T @param {Map<string, unknown>[]} rows that have the fields
 * @param {(row: T, name: string) => Child} show @returns {Column<T>[]}
 */
export function columnsOf(rows, show) {
  const names = [...new Set(rows.flatMap(row => [...row.keys()]))];
  /** @type {Column<T>[]} */
  const columns = names.slice(0, MAX_COLUMNS).map(name => ({
    label: cut(name, 60), numeric: rows.some(row => typeof row.get(name) === 'number'), cell: row => show(row, name),
  }));
  return names.length > MAX_COLUMNS ? [...columns, {label: `and ${names.length - MAX_COLUMNS} more`, cell: () => '…'}] : columns;
}

/** @param {Map<string, unknown>[]} rows @returns {Column<Map<string, unknown>>[]} */
export const plainColumns = rows => columnsOf(rows, (row, name) => cell(row.get(name)));

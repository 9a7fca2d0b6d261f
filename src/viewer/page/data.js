// What the extension embedded: see report.rs and rows.rs. Values arrive as exact text, already compared.

import { byId } from "./dom.js";

/**
 * @typedef {string | null} Value
 * @typedef {"float" | "number" | "text"} Kind
 * @typedef {{name: string, type: string, kind: Kind, label: Value, key: boolean, dropped: boolean,
 *   cells: number}} Column
 * @typedef {{field: string, old: Value, new: Value, by: Value, at: Value, reason: Value}} Amendment
 * @typedef {{inserted: number, updated: number, deleted: number, cells: number, oneSided: number,
 *   unchanged: number}} Counts
 * @typedef {Counts & {id: number, time: Value, author: Value, message: Value, extra: Value, tags: string[],
 *   amendments: Amendment[]}} Snapshot
 * @typedef {{snapshot: number, change: string, column: Value, old: Value, new: Value}} SchemaEvent
 * @typedef {{snapshot: number, finding: string, detail: string}} Finding
 * @typedef {{lake: Value, table: Value, label: Value, options: [string, string][], made: string, version: string,
 *   rowsShown: number, rowsTotal: number, columns: Column[], snapshots: Snapshot[], schema: SchemaEvent[],
 *   findings: Finding[]}} Report
 * @typedef {"insert" | "update" | "delete"} ChangeType
 * @typedef {[number, Value][]} Patch
 * @typedef {[number, string, ChangeType, number[], Value[] | null, Value[] | null, Patch | null]} PackedChange
 * @typedef {{index: number, snapshot: number, rowid: string, type: ChangeType, changed: number[],
 *   old: Value[] | null, new: Value[] | null}} Change
 */

/** @param {string} id */
function embedded(id) {
  return JSON.parse(byId(id).textContent ?? "");
}

/** @type {Report} */
export const report = embedded("report");

/**
 * An image lacks the dropped columns that first appear after it.
 * @param {Value[] | null} image
 */
function padded(image) {
  while (image && image.length < report.columns.length) image.push(null);
  return image;
}

/**
 * @param {Value[]} image
 * @param {Patch} patch
 */
function patched(image, patch) {
  const copy = image.slice();
  for (const [position, value] of patch) copy[position] = value;
  return copy;
}

/** @type {Change[]} */
export const changes = /** @type {PackedChange[]} */ (embedded("rows")).map((row, index) => ({
  index,
  snapshot: row[0],
  rowid: row[1],
  type: row[2],
  changed: row[3],
  old: padded(row[5] && row[6] ? patched(row[5], row[6]) : row[4]),
  new: padded(row[5]),
}));

export const snapshotById = new Map(report.snapshots.map((snapshot) => [snapshot.id, snapshot]));
export const keyColumns = report.columns.flatMap((column, position) => (column.key ? [position] : []));
export const isCut = report.rowsShown < report.rowsTotal;

/** @param {Snapshot[]} snapshots */
export function sumCounts(snapshots) {
  /** @type {Counts} */
  const sum = { inserted: 0, updated: 0, deleted: 0, cells: 0, oneSided: 0, unchanged: 0 };
  for (const name of /** @type {(keyof Counts)[]} */ (Object.keys(sum))) {
    for (const snapshot of snapshots) sum[name] += snapshot[name];
  }
  return sum;
}

export const totals = sumCounts(report.snapshots);

/** The three kinds of row change. Each has a sign, so that colour is never the only signal. */
export const KINDS = /** @type {const} */ ({
  insert: { count: "inserted", sign: "+", name: "Inserted" },
  update: { count: "updated", sign: "~", name: "Updated" },
  delete: { count: "deleted", sign: "−", name: "Deleted" },
});
export const CHANGE_TYPES = /** @type {ChangeType[]} */ (Object.keys(KINDS));

/** @param {Change} change */
export function isOneSided(change) {
  return change.type === "update" && !(change.old && change.new);
}

/** @param {Change} change */
export function isUnchanged(change) {
  return change.type === "update" && !isOneSided(change) && change.changed.length === 0;
}

/**
 * The side asked for, or else the one that the change has.
 * @param {Change} change
 * @param {string} side
 */
export function imageOf(change, side = "new") {
  return (side === "old" ? (change.old ?? change.new) : (change.new ?? change.old)) ?? [];
}

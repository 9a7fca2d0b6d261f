// What the extension embedded: see report.rs and rows.rs. Values arrive as exact text, already compared.

import { byId } from "./dom.js";

/**
 * @typedef {string | null} Value
 * @typedef {"float" | "number" | "text"} Kind
 * @typedef {{name: string, type: string, kind: Kind, label: Value, key: boolean, dropped: boolean}} Column
 * @typedef {{field: string, old: Value, new: Value, by: Value, at: Value, reason: Value}} Amendment
 * @typedef {{inserted: number, updated: number, deleted: number, cells: number, oneSided: number,
 *   unchanged: number}} Counts
 * @typedef {{time: Value, author: Value, message: Value, extra: Value, amendments: Amendment[]}} PackedSnapshot
 * @typedef {PackedSnapshot & {id: number, tags: string[]}} Snapshot
 * @typedef {Counts & {byColumn: Record<number, number>, blurred: boolean}} PackedCommit
 * @typedef {{name: Value, fullName: Value, label: Value, columns: Column[],
 *   sealed: {snapshot: number, digest: string} | null}} TableFacts
 * @typedef {TableFacts & {keys: number[], places: Map<string, number>, commits: Map<number, Commit>}} Table
 * @typedef {Snapshot & PackedCommit & {table: Table, leftOut: number}} Commit What one snapshot did to one table.
 * @typedef {{table: number, snapshot: number, change: string, column: Value, old: Value, new: Value}} SchemaEvent
 * @typedef {{table: number | null, snapshot: number, finding: string, detail: string}} Finding
 * @typedef {{id: number, time: Value, by: Value, action: string, subject: Value, table: number | null,
 *   snapshot: number | null, old: Value, new: Value, reason: Value}} LogEntry
 * @typedef {{lake: Value, range: [number | null, number] | null, options: [string, string][], made: string,
 *   version: string, rowsShown: number, rowsTotal: number,
 *   tables: (TableFacts & {commits: Record<number, PackedCommit>})[], snapshots: Record<number, PackedSnapshot>,
 *   tags: [string, number][], schema: SchemaEvent[], findings: Finding[], log: LogEntry[]}} Report
 * @typedef {"insert" | "update" | "delete"} ChangeType
 * @typedef {[number, Value][]} Patch
 * @typedef {[number, string, ChangeType, number[], Value[] | null, Value[] | null, Patch | null, number]} PackedChange
 * @typedef {{index: number, commit: Commit, rowid: string, type: ChangeType, changed: number[],
 *   old: Value[] | null, new: Value[] | null}} Change
 */

/** @param {string} id */
function embedded(id) {
  return JSON.parse(byId(id).textContent ?? "");
}

/** @type {Report} */
export const report = embedded("report");
export const isCut = report.rowsShown < report.rowsTotal;

/** In order. @type {Snapshot[]} */
export const snapshots = Object.entries(report.snapshots).map(([id, facts]) => ({
  ...facts,
  id: Number(id),
  tags: [],
}));
export const snapshotById = new Map(snapshots.map((snapshot) => [snapshot.id, snapshot]));
export const tagged = new Map(report.tags);
for (const [name, id] of tagged) snapshotById.get(id)?.tags.push(name);

/** @param {Counts} counts */
export function rowsIn({ inserted, updated, deleted }) {
  return inserted + updated + deleted;
}

/** @type {Table[]} */
export const tables = report.tables.map((packed) => {
  const keys = packed.columns.flatMap((column, position) => (column.key ? [position] : []));
  const places = new Map(packed.columns.map(({ name }, position) => [name, position]));
  const table = { ...packed, keys, places, commits: new Map() };
  for (const [id, own] of Object.entries(packed.commits)) {
    // Nobody is named for changes that may be another commit's.
    const unknown = own.blurred ? { author: null, message: null, extra: null } : {};
    table.commits.set(Number(id), { ...snapshotById.get(Number(id)), ...own, ...unknown, table, leftOut: rowsIn(own) });
  }
  return table;
});
export const hasSeveralTables = tables.length > 1;
export const commits = tables.flatMap((table) => [...table.commits.values()]);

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
export const changes = /** @type {PackedChange[]} */ (embedded("rows")).map((row, index) => {
  const commit = /** @type {Commit} */ (tables[row[7]].commits.get(row[0]));
  commit.leftOut--;
  const old = row[5] && row[6] ? patched(row[5], row[6]) : row[4];
  return { index, commit, rowid: row[1], type: row[2], changed: row[3], old, new: row[5] };
});

/** @param {Iterable<Counts>} parts */
export function sumCounts(parts) {
  /** @type {Counts} */
  const sum = { inserted: 0, updated: 0, deleted: 0, cells: 0, oneSided: 0, unchanged: 0 };
  const names = /** @type {(keyof Counts)[]} */ (Object.keys(sum));
  for (const part of parts) {
    for (const name of names) sum[name] += part[name];
  }
  return sum;
}

export const totals = sumCounts(commits);

/**
 * Where a log entry lies on the timeline. One that names no snapshot follows the last that came before it.
 * @param {LogEntry} entry
 */
export function snapshotOfEntry({ snapshot, time }) {
  return snapshot ?? snapshots.filter((each) => each.time && time && each.time <= time).at(-1)?.id ?? 0;
}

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

/** @param {Change} change */
export function columnsOf(change) {
  return change.commit.table.columns;
}

/**
 * Names a change in a link. Its place on the page would mean another change on a page of another range.
 * @param {Change} change
 */
export function linkTo(change) {
  const { id, table } = change.commit;
  const key = table.keys.map((position) => imageOf(change)[position]);
  return [table.name, id, change.type, change.rowid, ...key].join("-");
}

/** @param {string} link */
export function linkedChange(link) {
  return link ? changes.find((change) => linkTo(change) === link) : undefined;
}

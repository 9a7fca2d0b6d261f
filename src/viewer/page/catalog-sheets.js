// The sheets of schema events, of columns, of snapshots and of the log.

import { eventSides } from "./codebook.js";
import { CHANGE_TYPES, hasSeveralTables, KINDS, report, rowsIn, snapshotOfEntry, snapshots, tables } from "./data.js";
import { asideField, idField, snapshotFields, tableField, timeField } from "./fields.js";
import { authorName } from "./filters.js";
import { formatCount, sentenceCase } from "./format.js";
import { timeFilter } from "./range.js";
import { cellsByColumn, commitFilter, countsBy, select } from "./selection.js";
import { ANY_TIME, refine, state } from "./state.js";

/** @import { Column, Commit, Counts, LogEntry, SchemaEvent, Snapshot, Table } from "./data.js" */
/** @import { Field, Sheet } from "./sheet.js" */
/** @typedef {{table: Table, column: Column, latest: SchemaEvent | undefined}} RosterLine */

/**
 * @template Item
 * @param {string} id
 * @param {string} name
 * @param {(item: Item) => number} count
 * @returns {Field<Item>}
 */
function countField(id, name, count) {
  const text = (/** @type {Item} */ item) => formatCount(count(item));
  return { id, name, kind: "number", value: (item) => String(count(item)), text };
}

/**
 * @template Item
 * @param {(item: Item) => Counts} countsOf
 */
export function countFields(countsOf) {
  const rows = CHANGE_TYPES.map((type) => {
    const { count, name } = KINDS[type];
    return countField(`rows_${count}`, name, (/** @type {Item} */ item) => countsOf(item)[count]);
  });
  return [...rows, countField("cells_changed", "Cells", (/** @type {Item} */ item) => countsOf(item).cells)];
}

/**
 * The filters that keep one snapshot.
 * @param {number} id
 */
export function onlySnapshot(id) {
  return { ...ANY_TIME, snapshot: String(id) };
}

/** @param {SchemaEvent} event */
function commitOfEvent({ table, snapshot }) {
  return /** @type {Commit} */ (tables[table].commits.get(snapshot));
}

/** @returns {Sheet<SchemaEvent>} */
export function schemaSheet() {
  const isChosen = commitFilter(state);
  const { snapshot, time, author, message } = snapshotFields(commitOfEvent);
  return {
    title: "Schema",
    noun: "event",
    items: report.schema.filter(
      (event) => isChosen(commitOfEvent(event)) && (!state.column || event.column === state.column),
    ),
    fields: [
      snapshot,
      time,
      ...(hasSeveralTables ? [tableField((/** @type {SchemaEvent} */ event) => tables[event.table])] : []),
      { id: "change", name: "Change", kind: "text", value: (e) => e.change, text: (e) => sentenceCase(e.change) },
      asideField("column_name", "Column", (event) => event.column),
      { ...asideField("old_value", "Old", (e) => e.old), text: (e) => eventSides(e)[0] ?? "", wrapsAt: 150 },
      { ...asideField("new_value", "New", (e) => e.new), text: (e) => eventSides(e)[1] ?? "", wrapsAt: 150 },
      { ...author, pinned: "right" },
      { ...message, pinned: "right" },
    ],
    ignores: ["key", "in", "kind"],
    switches: { schema: "schema" },
    open: (event) => refine({ part: "all", ...onlySnapshot(event.snapshot) }),
  };
}

/**
 * @param {Table} table
 * @returns {RosterLine[]}
 */
function roster(table) {
  const latest = new Map(report.schema.filter((e) => tables[e.table] === table).map((event) => [event.column, event]));
  // A column dropped in the range is on the roster even where the rows do not carry it.
  const gone = [...latest.values()].flatMap(({ change, column, old }) =>
    change === "dropped" && column !== null && !table.places.has(column) ? { name: column, type: old ?? "" } : [],
  );
  /** @type {Omit<Column, "name" | "type">} */
  const dropped = { kind: "text", label: null, key: false, dropped: true };
  const columns = [...table.columns, ...gone.map((column) => ({ ...column, ...dropped }))];
  return columns.map((column) => ({ table, column, latest: latest.get(column.name) }));
}

/** @returns {Sheet<RosterLine>} */
export function columnsSheet() {
  const shares = cellsByColumn();
  const cells = (/** @type {RosterLine} */ { column }) => shares.get(column)?.total ?? 0;
  return {
    title: "Schema",
    noun: "column",
    items: tables.filter(({ name }) => !state.table || name === state.table).flatMap(roster),
    fields: [
      ...(hasSeveralTables ? [tableField((/** @type {RosterLine} */ line) => line.table)] : []),
      { id: "column_name", name: "Column", kind: "text", value: ({ column }) => column.name },
      asideField("label", "Label", ({ column }) => column.label),
      asideField("type", "Type", ({ column }) => column.type),
      asideField("key", "Key", ({ column }) => (column.key ? "key" : null)),
      countField("cells_changed", "Cells changed", cells),
      asideField(
        "status",
        "Latest change",
        ({ latest }) => latest && `${sentenceCase(latest.change)} in snapshot ${latest.snapshot}`,
      ),
    ],
    ignores: ["column"],
    switches: { schema: "columns" },
    open: (line) => {
      const table = hasSeveralTables ? (line.table.name ?? "") : "";
      refine({
        part: cells(line) === 0 && line.latest ? "schema" : "cells",
        table,
        column: line.column.name,
        search: "",
      });
    },
  };
}

/**
 * The snapshots that the filters leave, and what is left of each.
 * @param {Partial<import("./state.js").Filters>} instead
 */
export function chosenSnapshots(instead) {
  const filters = { ...state, ...instead };
  const { total, byValue } = select(instead);
  const countsOf = countsBy(total, ({ id }) => id);
  const [isInTime, passing] = [timeFilter(filters), new Set([...total.keys()].map(({ id }) => id))];
  const isChosen = (/** @type {Snapshot} */ snapshot) => {
    if (byValue || filters.kind || filters.column) return rowsIn(countsOf(snapshot.id)) > 0;
    if (filters.table) return passing.has(snapshot.id);
    return isInTime(snapshot) && (!filters.author || authorName(snapshot.author) === filters.author);
  };
  return { chosen: snapshots.filter(isChosen), countsOf };
}

/** @returns {Sheet<Snapshot>} */
export function snapshotsSheet() {
  const { chosen, countsOf } = chosenSnapshots({ search: "" });
  const { snapshot, time, author, message } = snapshotFields((/** @type {Snapshot} */ each) => each);
  return {
    title: "Snapshots",
    noun: "snapshot",
    items: chosen,
    unsure: select({ search: "" }).unsure,
    fields: [
      snapshot,
      time,
      author,
      { ...message, wrapsAt: 260 },
      ...countFields((/** @type {Snapshot} */ { id }) => countsOf(id)),
      asideField("tags", "Tags", (each) => each.tags.join(", ") || null),
      asideField("amended", "Amended", (each) => each.amendments.map(({ field }) => field).join(", ") || null),
      asideField("commit_extra_info", "Extra info", (each) => each.extra),
    ],
    open: ({ id }) => refine({ part: "all", ...onlySnapshot(id), search: "" }),
  };
}

/** @returns {Sheet<LogEntry>} */
export function logSheet() {
  const isInTime = timeFilter(state);
  const isChosen = (/** @type {LogEntry} */ entry) =>
    (!state.table || (entry.table === null ? entry.action !== "erased" : tables[entry.table].name === state.table)) &&
    (!state.author || authorName(entry.by) === state.author) &&
    isInTime({ id: snapshotOfEntry(entry), time: entry.time });
  return {
    title: "Log",
    noun: "entry",
    items: report.log.filter(isChosen),
    fields: [
      idField("entry_id", "Entry", (entry) => entry.id),
      timeField("logged_at", (entry) => entry.time),
      { id: "action", name: "Action", kind: "text", value: (e) => e.action, text: (e) => sentenceCase(e.action) },
      asideField("subject", "Subject", (entry) => entry.subject),
      idField("snapshot_id", "Snapshot", (entry) => entry.snapshot),
      { ...asideField("old_value", "Old", (entry) => entry.old), wrapsAt: 150 },
      { ...asideField("new_value", "New", (entry) => entry.new), wrapsAt: 150 },
      { ...asideField("logged_by", "By", (entry) => entry.by), wrapsAt: 90, pinned: "right" },
      { ...asideField("reason", "Reason", (entry) => entry.reason), wrapsAt: 170, pinned: "right" },
    ],
    ignores: ["key", "in", "column", "kind"],
  };
}

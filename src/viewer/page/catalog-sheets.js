// The sheets of schema events, of columns and of snapshots.

import { CHANGE_TYPES, KINDS, report } from "./data.js";
import { asideField, snapshotFields } from "./fields.js";
import { formatCount, sentenceCase } from "./format.js";
import { go, snapshotFilter } from "./state.js";

/** @import { Column, SchemaEvent, Snapshot } from "./data.js" */
/** @import { Field, Sheet } from "./sheet.js" */

/** A table's creation is listed, but it changes no schema. */
export const schemaChangeCount = report.schema.filter(({ change }) => change !== "created").length;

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

/** @returns {Sheet<SchemaEvent>} */
export function schemaSheet() {
  const isChosen = snapshotFilter();
  const { snapshot, time, author, message } = snapshotFields((/** @type {SchemaEvent} */ event) => event.snapshot);
  return {
    title: "Schema",
    noun: "event",
    items: report.schema.filter((event) => isChosen(event.snapshot)),
    fields: [
      snapshot,
      time,
      { id: "change", name: "Change", kind: "text", value: (e) => e.change, text: (e) => sentenceCase(e.change) },
      asideField("column_name", "Column", (event) => event.column),
      asideField("old_value", "Old", (event) => event.old),
      asideField("new_value", "New", (event) => event.new),
      author,
      message,
    ],
    switches: { schema: "schema" },
    open: (event) => go({ part: "all", snapshot: String(event.snapshot) }),
  };
}

/** @returns {Sheet<Column>} */
export function columnsSheet() {
  const latest = new Map(report.schema.map((event) => [event.column, event]));
  const status = (/** @type {Column} */ column) => {
    const event = latest.get(column.name);
    return event && `${sentenceCase(event.change)} in snapshot ${event.snapshot}`;
  };
  // A column dropped in the range is on the roster even where the rows do not carry it.
  const names = new Set(report.columns.map(({ name }) => name));
  const gone = [...latest.values()].flatMap(({ change, column, old }) =>
    change === "dropped" && column !== null && !names.has(column) ? { name: column, type: old ?? "" } : [],
  );
  /** @type {Omit<Column, "name" | "type">} */
  const dropped = { kind: "text", label: null, key: false, dropped: true, cells: 0 };
  return {
    title: "Schema",
    noun: "column",
    items: [...report.columns, ...gone.map((column) => ({ ...column, ...dropped }))],
    fields: [
      { id: "column_name", name: "Column", kind: "text", value: (column) => column.name },
      asideField("label", "Label", (column) => column.label),
      asideField("type", "Type", (column) => column.type),
      asideField("key", "Key", (column) => (column.key ? "key" : null)),
      countField("cells_changed", "Cells changed", (column) => column.cells),
      asideField("status", "Latest change", status),
    ],
    switches: { schema: "columns" },
  };
}

/** @returns {Sheet<Snapshot>} */
export function snapshotsSheet() {
  const isChosen = snapshotFilter();
  const { snapshot, time, author, message } = snapshotFields((/** @type {Snapshot} */ { id }) => id);
  const counts = CHANGE_TYPES.map((type) => {
    const { count, name } = KINDS[type];
    return countField(`rows_${count}`, name, (/** @type {Snapshot} */ each) => each[count]);
  });
  return {
    title: "Snapshots",
    noun: "snapshot",
    items: report.snapshots.filter(({ id }) => isChosen(id)),
    fields: [
      snapshot,
      time,
      author,
      message,
      ...counts,
      countField("cells_changed", "Cells", (each) => each.cells),
      asideField("tags", "Tags", (each) => each.tags.join(", ") || null),
      asideField("amended", "Amended", (each) => each.amendments.map(({ field }) => field).join(", ") || null),
      asideField("commit_extra_info", "Extra info", (each) => each.extra),
    ],
    open: ({ id }) => go({ part: "all", snapshot: String(id) }),
  };
}

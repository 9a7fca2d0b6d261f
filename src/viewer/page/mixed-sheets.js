// Changes in a form that needs no column of any one table: for several tables at once, and for paper.

import {
  cellText,
  columnOf,
  imageText,
  KIND_FIELD,
  keyNode,
  positionsOf,
  toldPositions,
  valuesNode,
  valuesOf,
} from "./change.js";
import { columnsOf, hasSeveralTables, imageOf } from "./data.js";
import { el } from "./dom.js";
import { asideField, commitFields, snapshotFields, tableField } from "./fields.js";
import { IN_CELL } from "./values.js";

/** @import { Cell } from "./change.js" */
/** @import { Change } from "./data.js" */
/** @import { Field, Sheet } from "./sheet.js" */

/** More than a cell of the grid can show. */
const VALUES_IN_A_CELL = 12;

/**
 * As `lake_changes` writes it.
 * @param {Change} change
 */
function rowKey(change) {
  const { keys, columns } = change.commit.table;
  const pairs = keys.map((position) => [columns[position].name, imageOf(change)[position]]);
  const member = (/** @type {unknown[]} */ pair) => pair.map((text) => JSON.stringify(text)).join(":");
  return `{${(keys.length > 0 ? pairs : [["rowid", change.rowid]]).map(member).join(",")}}`;
}

/**
 * Puts a sheet's own fields between those that say which row of which table changed, and when, by whom and why.
 * @template Item
 * @param {(item: Item) => Change} changeOf
 * @param {Field<Item>[]} fields
 * @returns {Field<Item>[]}
 */
export function mixedFields(changeOf, fields) {
  const { snapshot, when, why } = commitFields(changeOf);
  const keyText = (/** @type {Change} */ change) =>
    change.commit.table.keys.map((position) => imageText(change, position) ?? "NULL").join(", ") ||
    `rowid ${change.rowid}`;
  /** @type {Field<Item>} */
  const key = {
    id: "row_key",
    name: "Key",
    kind: "text",
    pinned: "left",
    value: (item) => keyText(changeOf(item)),
    tooltip: (item) => keyNode(changeOf(item), IN_CELL),
  };
  const table = hasSeveralTables ? [tableField((/** @type {Item} */ item) => changeOf(item).commit.table)] : [];
  return [...table, key, ...fields, snapshot, ...when, ...why];
}

/** @type {Field<Change>} */
const VALUES_FIELD = {
  id: "values",
  name: "Values",
  kind: "text",
  extraWidth: 24,
  value: (change) => {
    const text = (/** @type {number} */ position) =>
      change.changed.length > 0 ? cellText({ change, position }, "both") : imageText(change, position);
    const told = toldPositions(change).slice(0, VALUES_IN_A_CELL);
    return told.map((position) => `${columnsOf(change)[position].name} ${text(position)}`).join("; ");
  },
  render: (change, room) => {
    const told = toldPositions(change);
    if (room !== IN_CELL || told.length <= VALUES_IN_A_CELL) return valuesNode(change, told, room);
    return el("span", "", valuesNode(change, told.slice(0, VALUES_IN_A_CELL), room), " …");
  },
};

export function mixedRowFields() {
  return [KIND_FIELD, ...mixedFields((/** @type {Change} */ change) => change, [VALUES_FIELD])];
}

/**
 * Paper has no tooltip to name the key's columns.
 * @template Item
 * @param {Field<Item>[]} fields From `mixedFields`.
 * @param {(item: Item) => Change} changeOf
 * @returns {Field<Item>[]}
 */
export function withNamedKey(fields, changeOf) {
  return fields.map((field) =>
    field.id === "row_key" ? { ...field, render: (item, room) => keyNode(changeOf(item), room) } : field,
  );
}

/**
 * Cells in the columns of `lake_changes`. A position of -1 stands for a change that has no cell.
 * @param {Cell[]} items
 * @returns {Sheet<Cell>}
 */
export function lakeSheet(items) {
  const { snapshot, time, author, message } = snapshotFields((/** @type {Cell} */ cell) => cell.change.commit);
  const sides = ["old_value", "new_value"].map((id, side) => ({
    ...asideField(id, id, (/** @type {Cell} */ cell) => valuesOf(cell)[side]),
    kindOf: (/** @type {Cell} */ cell) => columnOf(cell)?.kind ?? "text",
  }));
  /** @type {Field<Cell>[]} */
  const fields = [
    asideField("table_name", "Table", (cell) => cell.change.commit.table.fullName),
    snapshot,
    asideField("row_key", "Key", (cell) => rowKey(cell.change)),
    asideField("column_name", "Column", (cell) => columnOf(cell)?.name),
    ...sides,
    asideField("change_type", "Change", (cell) => cell.change.type),
    asideField("column_label", "Label", (cell) => columnOf(cell)?.label),
  ];
  return { title: "", noun: "cell", items, fields: [...fields, time, author, message] };
}

/** @param {Change[]} items */
export function lakeSheetOfRows(items) {
  const cells = items.flatMap((change) => {
    const positions = positionsOf(change);
    return (positions.length > 0 ? positions : [-1]).map((position) => ({ change, position }));
  });
  return lakeSheet(cells);
}

// The sheets of changed rows and of changed cells.

import { changes, isOneSided, isUnchanged, KINDS, keyColumns, report, sumCounts } from "./data.js";
import { el } from "./dom.js";
import { asideField, columnField, framedFields, signNode } from "./fields.js";
import { displayPair } from "./format.js";
import { fieldNode, fieldText } from "./sheet.js";
import { chosenSnapshots, snapshotFilter, state, update } from "./state.js";
import { columnName, IN_TOOLTIP, pairList, pairNodes } from "./values.js";

/** @import { Change, Counts, Value } from "./data.js" */
/** @import { Field, Sheet } from "./sheet.js" */
/** @typedef {{change: Change, position: number}} Cell */

/** Whether the table has more columns than fit on a screen. */
const IS_WIDE = report.columns.length > 10;

/** @type {Record<string, {title: string, holds: (change: Change) => boolean, count: (counts: Counts) => number}>} */
export const ROW_PARTS = {
  all: { title: "All changed rows", holds: () => true, count: (n) => n.inserted + n.updated + n.deleted },
  inserted: { title: "Inserted rows", holds: ({ type }) => type === "insert", count: (n) => n.inserted },
  updated: { title: "Updated rows", holds: ({ type }) => type === "update", count: (n) => n.updated },
  deleted: { title: "Deleted rows", holds: ({ type }) => type === "delete", count: (n) => n.deleted },
  unchanged: { title: "Updates with no changed cells", holds: isUnchanged, count: (n) => n.unchanged },
  "one-sided": { title: "One-sided updates", holds: isOneSided, count: (n) => n.oneSided },
};

export function chosenSide() {
  return state.side === "old" || state.side === "both" ? state.side : "new";
}

/** @param {boolean} onlyUpdates An inserted or deleted row is about all its columns. */
function chosenColumns(onlyUpdates) {
  if (state.columns === "all" || state.columns === "changed") return state.columns;
  return IS_WIDE && onlyUpdates ? "changed" : "all";
}

export function chosenCounts() {
  const isChosen = snapshotFilter();
  return sumCounts(report.snapshots.filter(({ id }) => isChosen(id)));
}

/**
 * What sets an update apart, if anything.
 * @param {Change} change
 */
export function remarkOn(change) {
  if (isOneSided(change)) return change.old ? "old side only" : "new side only";
  return isUnchanged(change) ? "no changed cells" : "";
}

/** @param {Change} change */
export function changeBadge(change) {
  const remark = remarkOn(change);
  return el("span", "badge", signNode(change.type), KINDS[change.type].name, remark && el("span", "remark", remark));
}

/**
 * @param {Cell} cell
 * @returns {[Value, Value]}
 */
export function valuesOf({ change, position }) {
  return [change.old?.[position] ?? null, change.new?.[position] ?? null];
}

/** @param {Cell} cell */
function cellTooltip(cell) {
  const column = report.columns[cell.position];
  return el("div", "", columnName(column), pairList(...valuesOf(cell), column, IN_TOOLTIP));
}

/**
 * @param {Cell} cell
 * @param {string} side
 */
function cellText(cell, side) {
  const pair = displayPair(...valuesOf(cell), report.columns[cell.position].kind);
  const [before, after] = pair.map((text) => (text === "" ? "empty" : (text ?? "NULL")));
  return side === "both" ? `${before} → ${after}` : side === "old" ? before : after;
}

/**
 * @param {Cell} cell
 * @param {string} side
 * @param {import("./values.js").Room} room
 */
function cellNode(cell, side, room) {
  const [before, after] = pairNodes(...valuesOf(cell), report.columns[cell.position], room);
  if (side === "both") return el("span", "both", before, el("span", "arrow", "→"), after);
  return side === "old" ? before : after;
}

/**
 * @param {number} position
 * @param {string} side
 * @returns {Field<Change>}
 */
function rowField(position, side) {
  const plain = columnField(position, (/** @type {Change} */ change) => change, side);
  const changed = (/** @type {Change} */ change) => change.changed.includes(position);
  return {
    ...plain,
    changed,
    extraWidth: report.columns[position].cells ? 22 : 0,
    text: (change) => (changed(change) ? cellText({ change, position }, side) : fieldText(plain, change)),
    render: (change, room) =>
      changed(change) ? cellNode({ change, position }, side, room) : fieldNode(plain, change, room),
    tooltip: (change) => (changed(change) ? cellTooltip({ change, position }) : null),
  };
}

/**
 * Changes as a feed, in which an update is its two images.
 * @param {Change[]} items
 * @param {number[]} positions
 * @returns {Sheet<Change>}
 */
function feedSheet(items, positions) {
  const sides = (/** @type {Change} */ change) => [
    ...(change.old ? [{ ...change, new: null }] : []),
    ...(change.new ? [{ ...change, old: null }] : []),
  ];
  const itself = (/** @type {Change} */ change) => change;
  const type = asideField("change_type", "Change", (/** @type {Change} */ image) =>
    image.type === "update" ? `update_${image.old ? "pre" : "post"}image` : image.type,
  );
  const fields = framedFields(itself, [type, ...positions.map((position) => columnField(position, itself, "new"))]);
  return { title: "", noun: "row", items: items.flatMap(sides), fields };
}

/**
 * @param {string} part One of `ROW_PARTS`.
 * @param {string} side
 * @returns {Sheet<Change>}
 */
export function rowsSheet(part, side) {
  const { title, holds, count } = ROW_PARTS[part];
  const isChosen = snapshotFilter();
  const items = changes.filter((change) => isChosen(change.snapshot) && holds(change));
  const edited = new Set(items.flatMap((change) => change.changed));
  const onlyUpdates = items.every((change) => change.type === "update");
  const columnsChosen = chosenColumns(onlyUpdates);
  const others = [...report.columns.keys()].filter((position) => !report.columns[position].key);
  const [first, rest] = [true, false].map((wanted) => others.filter((position) => edited.has(position) === wanted));
  const narrow = edited.size > 0 && columnsChosen === "changed";
  // Among many columns, the changed ones come first, or they would be out of sight.
  const positions = [...keyColumns, ...(narrow ? first : IS_WIDE ? [...first, ...rest] : others)];
  /** @type {Field<Change>} */
  const badge = {
    ...asideField("change_type", "Change", (change) => `${KINDS[change.type].name} ${remarkOn(change)}`),
    render: changeBadge,
    extraWidth: 26,
  };
  const columns = positions.map((position) => rowField(position, side));
  return {
    title,
    noun: "row",
    items,
    fields: [badge, ...framedFields((change) => change, columns)],
    total: count(chosenCounts()),
    switches: edited.size > 0 ? { side, columns: columnsChosen } : {},
    open: (change) => update({ row: String(change.index) }),
    row: (change) => String(change.index),
    exported: (shown) => feedSheet(shown, positions),
  };
}

/**
 * @param {"old" | "new"} side
 * @returns {Field<Cell>}
 */
function sideField(side) {
  return {
    id: `${side}_value`,
    name: side === "old" ? "Old" : "New",
    kind: "text",
    extraWidth: 12,
    value: (cell) => valuesOf(cell)[side === "old" ? 0 : 1],
    kindOf: (cell) => report.columns[cell.position].kind,
    text: (cell) => cellText(cell, side),
    render: (cell, room) => cellNode(cell, side, room),
    tooltip: cellTooltip,
  };
}

/** @returns {Sheet<Cell>} */
export function cellsSheet() {
  const isChosen = snapshotFilter();
  const only = report.columns.findIndex(({ name }) => name === state.column);
  /** @type {Cell[]} */
  const items = [];
  for (const change of changes) {
    if (!isChosen(change.snapshot)) continue;
    for (const position of change.changed) if (only < 0 || position === only) items.push({ change, position });
  }
  const changeOf = (/** @type {Cell} */ cell) => cell.change;
  const columnOf = (/** @type {Cell} */ cell) => report.columns[cell.position];
  /** @type {Field<Cell>} */
  const column = { id: "column_name", name: "Column", kind: "text", value: (cell) => columnOf(cell).name };
  const label = asideField("column_label", "Label", (/** @type {Cell} */ cell) => columnOf(cell).label);
  const labels = report.columns.some((each) => each.label !== null) ? [label] : [];
  const keys = keyColumns.map((position) => columnField(position, changeOf, "new"));
  const totalOfColumn = chosenSnapshots() ? undefined : report.columns[only]?.cells;
  return {
    title: only < 0 ? "Changed cells" : `Changed cells of ${state.column}`,
    noun: "cell",
    items,
    fields: framedFields(changeOf, [...keys, column, sideField("old"), sideField("new"), ...labels]),
    total: only < 0 ? chosenCounts().cells : totalOfColumn,
    open: (cell) => update({ row: String(cell.change.index) }),
    row: (cell) => String(cell.change.index),
  };
}

// The sheets of changed rows.

import { cellNode, cellText, cellTooltip, changeCard, KIND_FIELD, toldPositions } from "./change.js";
import { isOneSided, isUnchanged, linkTo, rowsIn, sumCounts } from "./data.js";
import { asideField, columnField, exportedFields, framedFields } from "./fields.js";
import { chosenTable } from "./filters.js";
import { lakeSheetOfRows, mixedRowFields, withNamedKey } from "./mixed-sheets.js";
import { select } from "./selection.js";
import { fieldNode, fieldText } from "./sheet.js";
import { state, update } from "./state.js";

/** @import { Change, Counts, Table } from "./data.js" */
/** @import { Field, Sheet } from "./sheet.js" */

/** More columns than this do not fit on a screen. */
const NARROW_COLUMNS = 10;

/** @type {Record<string, {title: string, holds: (change: Change) => boolean, count: (counts: Counts) => number}>} */
export const ROW_PARTS = {
  all: { title: "All changed rows", holds: () => true, count: rowsIn },
  inserted: { title: "Inserted rows", holds: ({ type }) => type === "insert", count: (n) => n.inserted },
  updated: { title: "Updated rows", holds: ({ type }) => type === "update", count: (n) => n.updated },
  deleted: { title: "Deleted rows", holds: ({ type }) => type === "delete", count: (n) => n.deleted },
  unchanged: { title: "Updates with no changed cells", holds: isUnchanged, count: (n) => n.unchanged },
  "one-sided": { title: "One-sided updates", holds: isOneSided, count: (n) => n.oneSided },
};

/** A search looks at both sides and in every column, so by default it shows them. */
function chosenSide() {
  if (["old", "new", "both"].includes(state.side)) return state.side;
  return state.search.trim() ? "both" : "new";
}

/** @param {boolean} prefersChanged */
function chosenColumns(prefersChanged) {
  if (state.columns === "all" || state.columns === "changed") return state.columns;
  return prefersChanged && !state.search.trim() ? "changed" : "all";
}

/** @param {Change} change */
function itself(change) {
  return change;
}

/**
 * @param {Table} table
 * @param {number} position
 * @param {string} side
 * @param {boolean} isEdited
 * @returns {Field<Change>}
 */
function rowField(table, position, side, isEdited) {
  const plain = columnField(table, position, itself, side);
  const changed = (/** @type {Change} */ change) => change.changed.includes(position);
  return {
    ...plain,
    changed,
    extraWidth: isEdited ? 22 : 0,
    text: (change) => (changed(change) ? cellText({ change, position }, side) : fieldText(plain, change)),
    render: (change, room) =>
      changed(change) ? cellNode({ change, position }, side, room) : fieldNode(plain, change, room),
    tooltip: (change) => (changed(change) ? cellTooltip({ change, position }) : null),
  };
}

/**
 * Changes as a feed, in which an update is its two images.
 * @param {Table} table
 * @param {Change[]} items
 * @param {number[]} positions
 * @returns {Sheet<Change>}
 */
function feedSheet(table, items, positions) {
  const sides = (/** @type {Change} */ change) => [
    ...(change.old ? [{ ...change, new: null }] : []),
    ...(change.new ? [{ ...change, old: null }] : []),
  ];
  const type = asideField("change_type", "Change", (/** @type {Change} */ image) =>
    image.type === "update" ? `update_${image.old ? "pre" : "post"}image` : image.type,
  );
  const fields = exportedFields(itself, [type, ...positions.map((at) => columnField(table, at, itself, "new"))]);
  return { title: "", noun: "row", items: items.flatMap(sides), fields };
}

/**
 * The rows of one table, in its own columns.
 * @param {Table} table
 * @param {Change[]} items
 * @returns {Pick<Sheet<Change>, "fields" | "switches" | "exported">}
 */
function tableLayout(table, items) {
  /** @type {Set<number>} */
  const edited = new Set();
  for (const change of items) for (const position of change.changed) edited.add(position);
  const isWide = table.columns.length > NARROW_COLUMNS;
  // An inserted or deleted row is about all its columns.
  const [side, columns] = [chosenSide(), chosenColumns(isWide && items.every(({ type }) => type === "update"))];
  const others = [...table.columns.keys()].filter((position) => !table.columns[position].key);
  const [first, rest] = [true, false].map((wanted) => others.filter((position) => edited.has(position) === wanted));
  // Among many columns, the changed ones come first, or they would be out of sight.
  const shown = edited.size > 0 && columns === "changed" ? first : isWide ? [...first, ...rest] : others;
  const positions = [...table.keys, ...shown];
  const own = positions.map((position) => rowField(table, position, side, edited.has(position)));
  return {
    fields: [KIND_FIELD, ...framedFields(table, itself, own)],
    switches: edited.size > 0 ? { side, columns } : {},
    exported: (arranged) => feedSheet(table, arranged, positions),
  };
}

/**
 * @param {string} part One of `ROW_PARTS`.
 * @returns {Sheet<Change>}
 */
export function rowsSheet(part) {
  const { title, holds, count } = ROW_PARTS[part];
  const [{ changes, total, unsure }, table] = [select(), chosenTable()];
  const items = changes.filter(holds);
  return {
    title,
    noun: "row",
    items,
    total: count(sumCounts(total.values())),
    unsure,
    searched: true,
    ...(table ? tableLayout(table, items) : { fields: mixedRowFields(), exported: lakeSheetOfRows }),
    open: (change) => update({ row: linkTo(change) }),
    row: (change) => linkTo(change),
    card: (change) => changeCard(change, toldPositions(change)),
    printed: (arranged) => ({
      title,
      noun: "row",
      items: arranged,
      fields: withNamedKey(mixedRowFields(), itself),
      weight: (change) => toldPositions(change).length,
    }),
  };
}

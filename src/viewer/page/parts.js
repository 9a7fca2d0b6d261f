// Which part of the history the view names, its sheet, and how much the filters leave of each part.

import { columnsSheet, logSheet, schemaSheet, snapshotsSheet } from "./catalog-sheets.js";
import { cellsSheet } from "./cell-sheet.js";
import { changes, hasSeveralTables, report, sumCounts } from "./data.js";
import { overviewSheet } from "./overview.js";
import { ROW_PARTS, rowsSheet } from "./row-sheets.js";
import { select } from "./selection.js";
import { arrange } from "./sheet.js";
import { FILTERS, state } from "./state.js";

/** @import { Counts } from "./data.js" */
/** @import { Sheet } from "./sheet.js" */
/** @import { Filters } from "./state.js" */

/** @type {Record<string, () => Sheet<any>>} */
const OTHER_PARTS = {
  overview: overviewSheet,
  cells: cellsSheet,
  schema: schemaSheet,
  columns: columnsSheet,
  snapshots: snapshotsSheet,
  log: logSheet,
};

/** The first that has something on this page, which a cut may have left without its updates. */
const OPENING_PART =
  ["updated", "inserted", "deleted"].find((part) => changes.some(ROW_PARTS[part].holds)) ??
  (report.schema.length > 0 ? "schema" : "all");

/** @param {string} part */
export function isPart(part) {
  return Object.hasOwn(ROW_PARTS, part) || Object.hasOwn(OTHER_PARTS, part);
}

/** Until the reader chooses a part, a filter shows all that passes it. */
export function currentPart() {
  if (isPart(state.part)) return state.part;
  if (hasSeveralTables) return state.table || state.key ? "all" : "overview";
  return FILTERS.some((name) => name !== "search" && state[name]) ? "all" : OPENING_PART;
}

/** @returns {Sheet<any>} */
export function currentSheet() {
  const part = currentPart();
  return part in ROW_PARTS ? rowsSheet(part) : OTHER_PARTS[part]();
}

/** @param {string} part */
export function holdsChanges(part) {
  return part === "cells" || Object.hasOwn(ROW_PARTS, part);
}

/**
 * How many rows or cells of a part are on the page, and how many there are.
 * @param {string} part One that `holdsChanges`.
 * @param {Partial<Filters>} instead
 */
export function changesIn(part, instead = {}) {
  const count = part === "cells" ? (/** @type {Counts} */ { cells }) => cells : ROW_PARTS[part].count;
  const { held, total } = select(instead);
  return { held: count(sumCounts(held.values())), total: count(sumCounts(total.values())) };
}

/** @param {string} part */
export function shareOfPart(part) {
  if (holdsChanges(part)) return changesIn(part);
  const items = arrange(OTHER_PARTS[part](), state.search, "");
  // A table's creation is listed, but it changes no schema.
  const total = part === "schema" ? items.filter(({ change }) => change !== "created").length : items.length;
  return { held: total, total };
}

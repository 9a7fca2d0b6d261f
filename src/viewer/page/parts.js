// Which part of the history the view names, and its sheet.

import { columnsSheet, schemaSheet, snapshotsSheet } from "./catalog-sheets.js";
import { changes, report, sumCounts } from "./data.js";
import { cellsSheet, ROW_PARTS, rowsSheet } from "./row-sheets.js";
import { state } from "./state.js";

/** @import { Snapshot } from "./data.js" */
/** @import { Sheet } from "./sheet.js" */

/** @type {Record<string, () => Sheet<any>>} */
const OTHER_PARTS = { cells: cellsSheet, schema: schemaSheet, columns: columnsSheet, snapshots: snapshotsSheet };

/** The first that has something on this page, which a cut may have left without its updates. */
const OPENING_PART =
  ["updated", "inserted", "deleted"].find((part) => changes.some(ROW_PARTS[part].holds)) ??
  (report.schema.length > 0 ? "schema" : "all");

export function currentPart() {
  if (Object.hasOwn(ROW_PARTS, state.part) || Object.hasOwn(OTHER_PARTS, state.part)) return state.part;
  return OPENING_PART;
}

/**
 * @param {string} side Of an update.
 * @returns {Sheet<any>}
 */
export function currentSheet(side) {
  const part = currentPart();
  return part in ROW_PARTS ? rowsSheet(part, side) : OTHER_PARTS[part]();
}

/**
 * Whether a part would show anything of these snapshots.
 * @param {string} part
 * @param {Snapshot[]} snapshots
 */
export function hasItemsIn(part, snapshots) {
  const counts = sumCounts(snapshots);
  if (part in ROW_PARTS) return ROW_PARTS[part].count(counts) > 0;
  if (part === "schema") return snapshots.some(({ id }) => report.schema.some((event) => event.snapshot === id));
  return part === "cells" ? counts.cells > 0 : part === "snapshots";
}

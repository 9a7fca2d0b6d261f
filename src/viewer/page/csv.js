// The view as a CSV file, with exact values.

import { isCut, report } from "./data.js";
import { el } from "./dom.js";
import { holdsNumber } from "./sheet.js";

/** @import { Value } from "./data.js" */
/** @import { Sheet } from "./sheet.js" */

const FORMULA_START = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/;
const PLAIN_NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;
const BYTE_ORDER_MARK = "\ufeff";

/**
 * NULL is nothing and text is quoted. Text that a spreadsheet would run as a formula gets an apostrophe first.
 * @param {Value} value
 * @param {boolean} isNumber
 */
function csvCell(value, isNumber) {
  if (value === null) return "";
  if (isNumber && PLAIN_NUMBER.test(value)) return value;
  return `"${FORMULA_START.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/**
 * @template Item
 * @param {Sheet<Item>} sheet
 */
function csvLines({ fields, items }) {
  const header = fields.map(({ id }) => csvCell(id.replace(/^\./, ""), false));
  const rows = items.map((item) => fields.map((field) => csvCell(field.value(item), holdsNumber(field, item))));
  return [header, ...rows].map((cells) => `${cells.join(",")}\r\n`);
}

/**
 * @template Item
 * @param {Sheet<Item>} sheet
 * @param {Item[]} items
 * @param {string} part
 */
export function downloadCsv(sheet, items, part) {
  const lines = csvLines(sheet.exported?.(items) ?? { ...sheet, items });
  const link = el("a");
  link.href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, lines.join("")], { type: "text/csv" }));
  // The file has no banner to say that the page was cut.
  const partial = isCut && sheet.row && sheet.total !== sheet.items.length;
  link.download = `${report.table ?? "changes"}-${part}${partial ? "-partial" : ""}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

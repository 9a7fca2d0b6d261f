// The view as a CSV file, with exact values.

import { report } from "./data.js";
import { el } from "./dom.js";
import { chosenTable } from "./filters.js";
import { holdsNumber } from "./sheet.js";
import { FILTERS, state } from "./state.js";

/** @import { Value } from "./data.js" */
/** @import { Sheet } from "./sheet.js" */

const FORMULA_START = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/;
const PLAIN_NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;
const MAX_FILTERS_IN_NAME = 80;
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
 * The file has no chips or banner, so its name says what was filtered, and that the page was cut.
 * @param {Sheet<any>} sheet
 * @param {string} part
 */
function csvName({ items, total = items.length, unsure, ignores = [] }, part) {
  const applied = FILTERS.filter((name) => name !== "table" && state[name].trim() && !ignores.includes(name));
  const words = applied.map((name) => `${name}-${state[name].trim().replace(/[^\p{L}\p{N}.-]+/gu, "_")}`);
  const filters = [...words.join("-")].slice(0, MAX_FILTERS_IN_NAME).join("");
  const subject = chosenTable()?.name ?? report.lake ?? "changes";
  const partial = (unsure || total > items.length) && "partial";
  return `${[subject, filters && part === "all" ? "rows" : part, filters, partial].filter(Boolean).join("-")}.csv`;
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
  link.download = csvName(sheet, part);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

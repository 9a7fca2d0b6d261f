// The view on paper: a plain table, since the grid holds only the rows in sight.

import { byId, el, fill, listOf } from "./dom.js";
import { formatCount, plural } from "./format.js";
import { headerContent } from "./grid.js";
import { fieldClasses, fieldNode } from "./sheet.js";
import { IN_FULL } from "./values.js";

/** A browser takes minutes to lay out many more. */
const PRINTED_CELLS = 50000;

/**
 * @template Item
 * @param {import("./sheet.js").Sheet<Item>} sheet
 * @param {Item[]} items
 */
export function drawPaper({ fields, noun }, items) {
  const printed = items.slice(0, Math.ceil(PRINTED_CELLS / fields.length));
  const header = fields.map((field) => el("th", fieldClasses(field), ...headerContent(field)));
  const rows = printed.map((item) => {
    const cell = (/** @type {(typeof fields)[0]} */ field) =>
      el("td", fieldClasses(field, item), fieldNode(field, item, IN_FULL));
    return listOf("tr", "", fields.map(cell));
  });
  const cut = `Printed the first ${formatCount(printed.length)} of ${plural(items.length, noun)}. CSV has them all.`;
  fill(
    byId("paper"),
    printed.length < items.length && el("p", "banner warning", cut),
    el("table", "", el("thead", "", listOf("tr", "", header)), listOf("tbody", "", rows)),
  );
}

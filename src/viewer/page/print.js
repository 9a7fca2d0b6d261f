// The view on paper: a plain table, since the grid holds only the rows in sight.

import { byId, el, fill, listOf } from "./dom.js";
import { formatCount, plural } from "./format.js";
import { headerContent } from "./grid.js";
import { fieldClasses, fieldNode } from "./sheet.js";
import { IN_FULL } from "./values.js";
import { fieldWidths } from "./widths.js";

/** @import { Field, Sheet } from "./sheet.js" */

/** A browser takes minutes to lay out many more. */
const PRINTED_CELLS = 50000;
/** A landscape page, in the pixels of the grid, whose type is larger. */
const PAPER_WIDTH = 1250;

/**
 * Splits the fields into bands that fit a page. Each starts with those that say which row it is.
 * @template Item
 * @param {Sheet<Item>} sheet
 */
function bands(sheet) {
  const widths = fieldWidths(sheet);
  const lead = sheet.fields.map(({ pinned }) => Boolean(pinned)).lastIndexOf(true) + 1;
  const leadWidth = widths.slice(0, lead).reduce((sum, width) => sum + width, 0);
  const all = [sheet.fields.slice(0, lead)];
  let used = 0;
  for (let column = lead; column < widths.length; column++) {
    if (used > 0 && leadWidth + used + widths[column] > PAPER_WIDTH) {
      all.push(sheet.fields.slice(0, lead));
      used = 0;
    }
    all[all.length - 1].push(sheet.fields[column]);
    used += widths[column];
  }
  return all;
}

/**
 * @template Item
 * @param {Field<Item>[]} fields
 * @param {Item[]} items
 */
function paperTable(fields, items) {
  const header = fields.map((field) => el("th", fieldClasses(field), ...headerContent(field)));
  const rows = items.map((item) => {
    const cells = fields.map((field) => el("td", fieldClasses(field, item), fieldNode(field, item, IN_FULL)));
    return listOf("tr", "", cells);
  });
  return el("table", "", el("thead", "", listOf("tr", "", header)), listOf("tbody", "", rows));
}

/**
 * @template Item
 * @param {Sheet<Item>} sheet
 * @param {Item[]} items
 */
export function drawPaper(sheet, items) {
  const printed = items.slice(0, Math.ceil(PRINTED_CELLS / sheet.fields.length));
  const cut = `Printed the first ${formatCount(printed.length)} of ${plural(items.length, sheet.noun)}.`;
  const tables = bands({ ...sheet, items: printed }).map((fields) => paperTable(fields, printed));
  fill(byId("paper"), printed.length < items.length && el("p", "banner warning", cut, " CSV has them all."), ...tables);
  document.getElementById("findings")?.setAttribute("open", "");
}

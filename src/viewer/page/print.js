// The view on paper: one plain table, in which each change is on the same line as its reason.

import { byId, el, fill, listOf } from "./dom.js";
import { formatCount, plural } from "./format.js";
import { headerContent } from "./grid.js";
import { fieldClasses, fieldNode } from "./sheet.js";
import { IN_FULL } from "./values.js";

/** @import { Field, Sheet } from "./sheet.js" */

/** A browser takes minutes to lay out many more. */
const PRINTED_CELLS = 50000;

/**
 * @template Item
 * @param {Field<Item>[]} fields
 * @param {Item[]} items
 */
function paperTable(fields, items) {
  const header = fields.map((field) => el("th", fieldClasses(field), ...headerContent(field)));
  const rows = items.map((item) => {
    const cells = fields.map((field) => {
      const cell = el("td", fieldClasses(field, item), fieldNode(field, item, IN_FULL));
      cell.dataset.field = field.id;
      return cell;
    });
    return listOf("tr", "", cells);
  });
  return el("table", "", el("thead", "", listOf("tr", "", header)), listOf("tbody", "", rows));
}

/**
 * @param {Sheet<any>} onScreen
 * @param {any[]} arranged
 */
export function drawPaper(onScreen, arranged) {
  const { fields, items, noun, weight } = onScreen.printed?.(arranged) ?? { ...onScreen, items: arranged };
  let fitting = 0;
  for (let room = PRINTED_CELLS; room > 0 && fitting < items.length; fitting++) {
    room -= fields.length + (weight?.(items[fitting]) ?? 0);
  }
  const cut = `Printed the first ${formatCount(fitting)} of ${plural(items.length, noun)}. CSV has them all.`;
  const table = items.length > 0 && paperTable(fields, items.slice(0, fitting));
  fill(byId("paper"), fitting < items.length && el("p", "banner warning", cut), table);
  document.getElementById("findings")?.setAttribute("open", "");
}

// The main panel: the current sheet, as a grid or, on a narrow screen, as cards.

import { cardList } from "./cards.js";
import { downloadCsv } from "./csv.js";
import { byId, el, fill } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { plural } from "./format.js";
import { Grid } from "./grid.js";
import { currentPart, currentSheet } from "./parts.js";
import { drawPaper } from "./print.js";
import { arrange } from "./sheet.js";
import { filterSignature, state } from "./state.js";
import { drawToolbar } from "./toolbar.js";

/** @import { Place } from "./grid.js" */
/** @import { Sheet } from "./sheet.js" */

/** As in narrow.css. */
export const narrowScreen = matchMedia("(max-width: 720px)");

/** @type {{view: string, sort: string, sheet: Sheet<any>, items: any[], grid?: Grid<any>}} */
let onView;
/** Where the reader left each view. @type {Map<string, Place>} */
const placeByView = new Map();

/** @param {Sheet<unknown>} sheet */
function emptyText({ noun, total = 0, unsure }) {
  if (total > 0) return `The ${plural(total, noun)} here did not fit max_rows. Raise it, or narrow the range.`;
  const cut = unsure ? " Changes that did not fit max_rows were not looked at." : "";
  if (state.search.trim())
    return `Nothing in this view matches the search. Words match whole, unless they end in *.${cut}`;
  return `${plural(0, noun).replace("0", "No")} here.${cut}`;
}

export function drawPanel() {
  if (onView?.grid) {
    const { place } = onView.grid;
    // A new order is read from its top.
    placeByView.set(onView.view, onView.sort === state.sort || place.row >= 0 ? place : { ...place, top: 0 });
  }
  const sheet = currentSheet();
  const items = arrange(sheet, state.search, state.sort);
  const grid = items.length > 0 && !narrowScreen.matches ? new Grid(sheet, items) : undefined;
  onView = { view: currentPart() + filterSignature(state), sort: state.sort, sheet, items, grid };
  drawToolbar(sheet, items.length);
  const element = grid?.element ?? (items.length > 0 ? cardList(sheet, items) : el("p", "nothing", emptyText(sheet)));
  element.id = grid ? "grid" : "list";
  if (!grid) element.tabIndex = -1;
  fill(byId("sheet"), element);
  grid?.layOut();
  const place = placeByView.get(onView.view);
  if (grid && place) grid.place = place;
}

export function markPanel() {
  onView.grid?.markOpenRows();
}

export function startPanel() {
  new ResizeObserver(() => onView.grid?.layOut()).observe(byId("sheet"));
  narrowScreen.addEventListener("change", () => matchMedia("print").matches || keepingFocus(drawPanel));
  byId("download").addEventListener("click", () => downloadCsv(onView.sheet, onView.items, currentPart()));
  addEventListener("beforeprint", () => drawPaper(onView.sheet, onView.items));
  addEventListener("afterprint", () => fill(byId("paper")));
}

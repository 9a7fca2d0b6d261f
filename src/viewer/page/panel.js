// The main panel: the current sheet, under its title and switches.

import { downloadCsv } from "./csv.js";
import { isCut } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { formatCount, plural, sentenceCase } from "./format.js";
import { Grid } from "./grid.js";
import { currentPart, currentSheet } from "./parts.js";
import { drawPaper } from "./print.js";
import { chosenSide } from "./row-sheets.js";
import { arrange } from "./sheet.js";
import { chosenSnapshots, state, update } from "./state.js";

/** @import { Sheet } from "./sheet.js" */
/** @import { State } from "./state.js" */

/** @type {Record<string, {name: string, field: keyof State, choices: string[]}>} */
const SWITCHES = {
  side: { name: "Values", field: "side", choices: ["old", "new", "both"] },
  columns: { name: "Columns", field: "columns", choices: ["changed", "all"] },
  schema: { name: "Show", field: "part", choices: ["schema", "columns"] },
};

/** @type {Grid<any>} */
let grid;

/** @param {[string, string]} setting */
function switchNode([id, chosen]) {
  const { name, field, choices } = SWITCHES[id];
  const buttons = choices.map((choice) => {
    const text = choice === "schema" ? "Events" : sentenceCase(choice);
    const element = button("", () => update({ [field]: choice }), text);
    return withAttributes(element, { id: `${id}-${choice}`, "aria-pressed": choice === chosen });
  });
  const group = withAttributes(listOf("span", "switch", buttons), { role: "group", "aria-label": name });
  return el("span", "titled", el("span", "muted", name), group);
}

function snapshotChip() {
  const range = chosenSnapshots();
  if (!range || currentPart() === "columns") return null;
  const name = range[0] === range[1] ? `Snapshot ${range[0]}` : `Snapshots ${range[0]} to ${range[1]}`;
  const chip = button("chip", () => update({ part: currentPart(), snapshot: "" }), name, el("span", "", "✕"));
  return withAttributes(chip, { title: "Show every snapshot" });
}

/**
 * @param {Sheet<unknown>} sheet
 * @param {number} found
 */
function tallyText({ items, noun, total = items.length }, found) {
  const held =
    total > items.length ? `${formatCount(items.length)} of ${plural(total, noun)} on this page` : plural(total, noun);
  return state.search ? `${formatCount(found)} matching “${state.search}” in ${held}` : held;
}

/** @param {Sheet<unknown>} sheet */
function emptyText({ items, noun, total = isCut && noun === "cell" ? 1 : 0 }) {
  if (items.length > 0) return "Nothing in this view matches the search.";
  return total > 0 ? `Any ${noun}s here lie past max_rows. Raise it, or narrow the range.` : `No ${noun}s here.`;
}

/** @param {boolean} samePlace Whether to stay where the last grid was scrolled to. */
export function drawPanel(samePlace) {
  const sheet = currentSheet(chosenSide());
  const items = arrange(sheet, state.search, state.sort);
  const tally = withAttributes(el("span", "muted", tallyText(sheet, items.length)), { id: "tally", role: "status" });
  const focused = document.activeElement?.id;
  const last = grid && { ...grid, left: grid.element.scrollLeft, top: grid.element.scrollTop };
  fill(
    byId("toolbar"),
    el("div", "titled", el("h2", "", sheet.title), tally, snapshotChip()),
    listOf("div", "switches", Object.entries(sheet.switches ?? {}).map(switchNode)),
  );
  grid = new Grid(sheet, items);
  grid.element.id = "grid";
  fill(byId("sheet"), items.length > 0 ? grid.element : el("p", "nothing", emptyText(sheet)));
  grid.layOut();
  if (last && samePlace) {
    // A click on a header sorts, and the new order is read from its top.
    const sorted = last.active.row < 0 && focused === "grid";
    grid.element.scrollTo(last.left, sorted ? 0 : last.top);
    if (sorted) grid.active = last.active;
    grid.draw();
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function markPanel() {
  grid.markOpenRows();
}

export function startPanel() {
  new ResizeObserver(() => grid.layOut()).observe(byId("sheet"));
  byId("download").addEventListener("click", () => downloadCsv(grid.sheet, grid.items, currentPart()));
  // Nothing hovers over paper, so it shows both sides.
  addEventListener("beforeprint", () => drawPaper(currentSheet("both"), grid.items));
  addEventListener("afterprint", () => fill(byId("paper")));
}

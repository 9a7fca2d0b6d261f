// One row's every change, in a drawer beside the grid.

import { bylineNode, messageNode, tagNodes } from "./commit.js";
import { changes, imageOf, isCut, keyColumns, report, snapshotById } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { displayText, plural } from "./format.js";
import { changeBadge, valuesOf } from "./row-sheets.js";
import { state, update } from "./state.js";
import { columnName, IN_FULL, IN_TOOLTIP, pairList, valueNode } from "./values.js";

/** @import { Change, Value } from "./data.js" */

/** Each change's row, as the index of that row's first change. @type {number[] | undefined} */
let rowOfChange;

/**
 * A row is known by its key, which outlives its rowid, and by its rowid where it has no key.
 * @param {Change} change
 * @param {string} side
 */
function identity(change, side) {
  const key = keyColumns.map((position) => imageOf(change, side)[position]);
  return key.length > 0 && !key.includes(null) ? JSON.stringify(key) : change.rowid;
}

function traceRows() {
  /** @type {Map<string, number>} */
  const known = new Map();
  return changes.map((change) => {
    const [before, after] = [identity(change, "old"), identity(change, "new")];
    const row = known.get(before) ?? change.index;
    // An update may edit the key itself, which frees the old one for another row.
    known.delete(before);
    known.set(after, row);
    return row;
  });
}

/**
 * @param {Value[]} image
 * @param {number} position
 */
function imageValue(image, position, room = IN_FULL) {
  const value = image[position];
  return valueNode(value === null ? null : displayText(value, report.columns[position].kind), room);
}

/**
 * @param {Change} change
 * @param {boolean} chosen
 */
function wholeRow(change, chosen) {
  const details = el("details", "", el("summary", "", change.new ? "Whole row" : "Whole row, before"));
  // Drawn on demand: a row may have thousands of changes and a thousand columns.
  const draw = () => {
    const term = (/** @type {string} */ name, /** @type {number} */ position) => [
      el("dt", "", name),
      el("dd", "", imageValue(imageOf(change), position)),
    ];
    const terms = report.columns.flatMap(({ name }, position) => term(name, position));
    if (details.children.length === 1) details.append(listOf("dl", "facts", terms));
  };
  details.addEventListener("toggle", draw);
  details.open = chosen && change.changed.length === 0;
  if (details.open) draw();
  return details;
}

/**
 * @param {Change} change
 * @param {boolean} chosen
 */
function historyStep(change, chosen) {
  const snapshot = snapshotById.get(change.snapshot);
  const edits = change.changed.map((position) => {
    const column = report.columns[position];
    return el("div", "edit", columnName(column), pairList(...valuesOf({ change, position }), column, IN_FULL));
  });
  const place = el("span", "muted", `Snapshot ${change.snapshot} · rowid ${change.rowid}`);
  return listOf("li", chosen ? "stack chosen" : "stack", [
    el("div", "spread", changeBadge(change), place),
    snapshot && el("div", "titled", messageNode(snapshot), ...tagNodes(snapshot)),
    snapshot && bylineNode(snapshot),
    ...edits,
    wholeRow(change, chosen),
  ]);
}

export function drawRowHistory() {
  const drawer = byId("history");
  const chosen = /^\d+$/.test(state.row) ? changes[Number(state.row)] : undefined;
  drawer.hidden = !chosen;
  if (!chosen) return;
  rowOfChange ??= traceRows();
  const rows = rowOfChange;
  const steps = changes.filter(({ index }) => rows[index] === rows[chosen.index]).reverse();
  const keys = keyColumns.map((position) =>
    el(
      "span",
      "",
      el("span", "muted", `${report.columns[position].name} `),
      imageValue(imageOf(chosen), position, IN_TOOLTIP),
    ),
  );
  const close = button("close", () => update({ row: "" }), "✕");
  const items = steps.map((change) => historyStep(change, change === chosen));
  fill(
    drawer,
    el(
      "header",
      "stack",
      el("div", "spread", el("h2", "", "Row history"), withAttributes(close, { "aria-label": "Close row history" })),
      listOf("div", "titled identity", keys.length > 0 ? keys : [`Rowid ${chosen.rowid}`]),
      el("p", "muted", `${plural(steps.length, "change")} on this page, newest first.`),
      isCut && el("p", "banner warning", "The page was cut at max_rows, so later changes may be missing."),
    ),
    listOf("ol", "", items),
  );
  drawer.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

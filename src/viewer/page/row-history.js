// One row's every change, in a drawer beside the grid.

import { changeBadge, imageValue, valuesOf } from "./change.js";
import { changes, columnsOf, hasSeveralTables, imageOf, isCut, linkedChange, tables } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { bylineNode, messageNode, tagNodes } from "./fields.js";
import { plural } from "./format.js";
import { NO_FILTERS, state, update } from "./state.js";
import { columnName, IN_FULL, IN_TOOLTIP, pairList } from "./values.js";

/** @import { Change } from "./data.js" */

/** Each change's row, as the index of that row's first change. @type {number[] | undefined} */
let rowOfChange;

/**
 * A row is known by its key, which outlives its rowid, and by its rowid where it has no key.
 * @param {Change} change
 * @param {string} side
 */
function identity(change, side) {
  const key = change.commit.table.keys.map((position) => imageOf(change, side)[position]);
  return key.length > 0 && !key.includes(null) ? JSON.stringify(key) : change.rowid;
}

function traceRows() {
  const knownIn = new Map(tables.map((table) => [table, new Map()]));
  return changes.map((change) => {
    const known = /** @type {Map<string, number>} */ (knownIn.get(change.commit.table));
    const [before, after] = [identity(change, "old"), identity(change, "new")];
    const row = known.get(before) ?? change.index;
    // An update may edit the key itself, which frees the old one for another row.
    known.delete(before);
    known.set(after, row);
    return row;
  });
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
      el("dd", "", imageValue(change, position, IN_FULL)),
    ];
    const terms = columnsOf(change).flatMap(({ name }, position) => term(name, position));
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
  const { commit } = change;
  const edits = change.changed.map((position) => {
    const column = columnsOf(change)[position];
    return el("div", "edit", columnName(column), pairList(...valuesOf({ change, position }), column, IN_FULL));
  });
  const place = el("span", "muted", `Snapshot ${commit.id} · rowid ${change.rowid}`);
  return listOf("li", chosen ? "stack chosen" : "stack", [
    el("div", "spread", changeBadge(change), place),
    el("div", "titled", messageNode(commit), ...tagNodes(commit)),
    bylineNode(commit),
    ...edits,
    wholeRow(change, chosen),
  ]);
}

/**
 * One part of a row's key. A click keeps the changes with that value, in every table.
 * @param {Change} change
 * @param {number} position
 */
function keyPart(change, position) {
  const [{ name }, value] = [columnsOf(change)[position], imageOf(change)[position]];
  const text = el("span", "", el("span", "muted", `${name} `), imageValue(change, position, IN_TOOLTIP));
  if (!value) return text;
  const follow = button("link", () => update({ ...NO_FILTERS, part: "all", row: "", key: value, in: name }), "Follow");
  const where = hasSeveralTables ? " through all tables" : "";
  return el("span", "titled", text, withAttributes(follow, { "aria-label": `Follow ${name} ${value}${where}` }));
}

export function drawRowHistory() {
  const drawer = byId("history");
  const chosen = linkedChange(state.row);
  drawer.hidden = !chosen;
  if (!chosen) return;
  rowOfChange ??= traceRows();
  const rows = rowOfChange;
  const steps = changes.filter(({ index }) => rows[index] === rows[chosen.index]).reverse();
  const { table } = chosen.commit;
  const keys = table.keys.map((position) => keyPart(chosen, position));
  const close = button("close", () => update({ row: "" }), "✕");
  const items = steps.map((change) => historyStep(change, change === chosen));
  fill(
    drawer,
    el(
      "div",
      "stack heading",
      el(
        "div",
        "spread",
        el("h2", "", "Row history", hasSeveralTables && el("bdi", "muted", ` ${table.name}`)),
        withAttributes(close, { "aria-label": "Close row history" }),
      ),
      listOf("div", "titled identity", keys.length > 0 ? keys : [`Rowid ${chosen.rowid}`]),
      el("p", "muted", `${plural(steps.length, "change")} on this page, newest first.`),
      isCut && el("p", "banner warning", "The page was cut at max_rows, so some of its changes may be missing."),
    ),
    listOf("ol", "", items),
  );
  drawer.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

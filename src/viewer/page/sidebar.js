// The parts of the history, each with its count for the whole range.

import { schemaChangeCount } from "./catalog-sheets.js";
import { messageNode, snapshotSummary, tagNodes } from "./commit.js";
import { CHANGE_TYPES, KINDS, report, totals } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { signNode } from "./fields.js";
import { formatCount, formatTime } from "./format.js";
import { currentPart } from "./parts.js";
import { ROW_PARTS } from "./row-sheets.js";
import { go, state } from "./state.js";
import { withTooltip } from "./tooltip.js";
import { columnName, IN_CELL } from "./values.js";

/** @import { Snapshot } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{part: string, column?: string, snapshot?: string}} Target */

/** The Snapshots part lists them all. */
const LISTED_SNAPSHOTS = 50;
/** The rest are folded away, so that the snapshots stay in reach. */
const LISTED_COLUMNS = 6;

/** @type {Map<HTMLElement, Target>} */
const entries = new Map();

/**
 * @param {Target} target
 * @param {Child} icon
 * @param {Child} name
 * @param {number} count
 */
function entry(target, icon, name, count) {
  const content = [icon, el("span", "name", name), el("span", "count", formatCount(count))];
  const element = button(icon ? "entry" : "entry nested", () => go(target), ...content);
  entries.set(element, target);
  return element;
}

/** @param {string} glyph */
function glyphNode(glyph) {
  return withAttributes(el("span", "sign", glyph), { "aria-hidden": true });
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function section(title, children) {
  return children.some(Boolean) && listOf("section", "", [el("h2", "", title), ...children]);
}

function rowEntries() {
  const ofType = CHANGE_TYPES.flatMap((type) => {
    const { count, name } = KINDS[type];
    const own = totals[count] > 0 && entry({ part: count }, signNode(type), name, totals[count]);
    if (type !== "update") return own;
    return [
      own,
      totals.unchanged > 0 && entry({ part: "unchanged" }, null, "No changed cells", totals.unchanged),
      totals.oneSided > 0 && entry({ part: "one-sided" }, null, "One-sided", totals.oneSided),
    ];
  });
  return [entry({ part: "all" }, glyphNode("≡"), "All changes", ROW_PARTS.all.count(totals)), ...ofType];
}

function cellEntries() {
  const changed = report.columns.filter(({ cells }) => cells > 0).sort((a, b) => b.cells - a.cells);
  const columns = changed.map((column) => {
    const element = entry({ part: "cells", column: column.name }, null, columnName(column), column.cells);
    return withTooltip(element, () => columnName(column));
  });
  const folded = columns.length > LISTED_COLUMNS + 1 ? columns.splice(LISTED_COLUMNS) : [];
  const summary = el("summary", "", `${formatCount(folded.length)} more columns`);
  return [
    totals.cells > 0 && entry({ part: "cells" }, glyphNode("▦"), "Changed cells", totals.cells),
    ...columns,
    folded.length > 0 && listOf("details", "", [summary, ...folded]),
  ];
}

/** @param {Snapshot} snapshot */
function snapshotEntry(snapshot) {
  const about = [snapshot.time?.slice(0, 16), snapshot.author].filter(Boolean).join(" · ");
  const tags = tagNodes(snapshot);
  const name = el(
    "span",
    "stack",
    messageNode(snapshot, IN_CELL),
    about && el("span", "muted", about),
    tags.some(Boolean) && listOf("span", "titled", tags),
  );
  const target = { part: "all", snapshot: String(snapshot.id) };
  const element = entry(target, el("span", "number", target.snapshot), name, ROW_PARTS.all.count(snapshot));
  element.classList.add("snapshot");
  return withTooltip(element, () => snapshotSummary(snapshot));
}

export function buildSidebar() {
  const { snapshots, table, made, version } = report;
  const schemaPart = report.schema.length > 0 ? "schema" : "columns";
  const older = snapshots.length - LISTED_SNAPSHOTS;
  fill(
    byId("sidebar"),
    section("Rows", rowEntries()),
    section("Cells", cellEntries()),
    section("Schema", [
      table !== null && entry({ part: schemaPart }, glyphNode("◇"), "Schema changes", schemaChangeCount),
    ]),
    section("Snapshots", [
      snapshots.length > 0 && entry({ part: "snapshots" }, glyphNode("◷"), "All snapshots", snapshots.length),
      ...snapshots.slice(-LISTED_SNAPSHOTS).reverse().map(snapshotEntry),
      older > 0 && entry({ part: "snapshots" }, null, "Older snapshots", older),
    ]),
    el("footer", "muted", `Made by lakeledger ${version} on ${formatTime(made)}. Authors are self-declared.`),
  );
}

export function markSidebar() {
  const family = (/** @type {string} */ part) => (part === "columns" ? "schema" : part);
  const matches = [...entries].filter(
    ([, { part, column = "" }]) => family(part) === family(currentPart()) && column === state.column,
  );
  const current = matches.find(([, { snapshot }]) => snapshot === state.snapshot) ?? matches[0];
  for (const element of entries.keys()) withAttributes(element, { "aria-current": element === current?.[0] });
}

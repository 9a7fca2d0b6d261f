// The parts of the history, each with the count that the filters leave of it.

import { chosenSnapshots, onlySnapshot } from "./catalog-sheets.js";
import { snapshotSummary } from "./commit.js";
import { CHANGE_TYPES, hasSeveralTables, KINDS, report, rowsIn, snapshots, tables, totals } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { messageNode, signNode, tagNodes } from "./fields.js";
import { focusSheet, oneTabStop } from "./focus.js";
import { formatCount, formatShare } from "./format.js";
import { narrowScreen } from "./panel.js";
import { changesIn, currentPart, holdsChanges, shareOfPart } from "./parts.js";
import { cellsByColumn, countsBy, select } from "./selection.js";
import { ANY_TIME, refine, state } from "./state.js";
import { withTooltip } from "./tooltip.js";
import { columnName, IN_CELL } from "./values.js";

/** @import { Column, Table } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { State } from "./state.js" */
/** @typedef {{held: number, total: number}} Share */

/** The Snapshots part lists them all. */
const LISTED_SNAPSHOTS = 50;
/** The rest of a list are folded away, so that the snapshots stay in reach. */
const UNFOLDED = 6;
/** Pixels of the entry before the current one that stay in sight, to show that there are more. */
const STRIP_LEAD = 100;

/** Whether each entry is what the view shows. @type {Map<HTMLElement, () => boolean>} */
const entries = new Map();
const markSidebarStop = oneTabStop(byId("sidebar"));

/**
 * @param {string} id The same from one redraw to the next.
 * @param {() => Partial<State>} target
 * @param {() => boolean} isCurrent
 * @param {[Child, Child, Share]} content An icon, a name and a count.
 */
function entry(id, target, isCurrent, [icon, name, share]) {
  const content = [icon, el("span", "name", name), el("span", "count", formatShare(share))];
  const element = button(icon ? "entry" : "entry nested", () => refine(target()), ...content);
  // A click with no pointer came from the keyboard, whose next stop is what it chose.
  element.addEventListener("click", ({ detail }) => detail === 0 && focusSheet());
  entries.set(element, isCurrent);
  return withAttributes(element, { id: `entry-${encodeURIComponent(id)}` });
}

/**
 * @param {string} part
 * @param {Child} icon
 * @param {string} name
 */
function partEntry(part, icon, name) {
  const family = (/** @type {string} */ each) => (each === "columns" ? "schema" : each);
  const target = part === "schema" && report.schema.length === 0 ? "columns" : part;
  return entry(
    part,
    () => ({ part: target }),
    () => family(currentPart()) === part,
    [icon, name, shareOfPart(part)],
  );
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

/**
 * @param {string} noun
 * @param {HTMLElement[]} list
 */
function folding(noun, list) {
  const id = `more-${noun}`;
  const open = Boolean(document.getElementById(id)?.parentElement?.hasAttribute("open"));
  // A closed fold never hides the entry that is chosen.
  const isFolded = (/** @type {HTMLElement} */ element, /** @type {number} */ i) =>
    list.length > UNFOLDED + 1 && i >= UNFOLDED && (open || !entries.get(element)?.());
  const folded = list.filter(isFolded);
  const summary = withAttributes(el("summary", "", `${formatCount(folded.length)} more ${noun}`), { id });
  const details = Object.assign(listOf("details", "", [summary, ...folded]), { open });
  return [...list.filter((element, i) => !isFolded(element, i)), folded.length > 0 && details];
}

/**
 * Where a filter leads: to the same part if that has something to show under it, or else to all rows.
 * @param {Partial<State>} filters
 */
export function landing(filters) {
  const isEmpty = holdsChanges(state.part) && changesIn(state.part, filters).total === 0;
  return isEmpty ? { ...filters, part: "all" } : filters;
}

function tableEntries() {
  const { held, total } = select({ table: "" });
  const [heldOf, totalOf] = [held, total].map((counts) => countsBy(counts, ({ table }) => table));
  const isEmpty = (/** @type {Table} */ table) => Number(rowsIn(totalOf(table)) === 0);
  const list = [...tables]
    .sort((a, b) => isEmpty(a) - isEmpty(b))
    .map((table) => {
      const name = table.name ?? "";
      const target = () => (currentPart() === "overview" ? { part: "all", table: name } : landing({ table: name }));
      const share = { held: rowsIn(heldOf(table)), total: rowsIn(totalOf(table)) };
      const text = el("span", "column-name", el("b", "", name), table.label && el("span", "muted", table.label));
      return entry(`table-${name}`, target, () => state.table === name, [null, text, share]);
    });
  const touched = new Set([...total].filter(([, counts]) => rowsIn(counts) > 0).map(([{ table }]) => table)).size;
  const share = { held: touched, total: touched };
  const isCurrent = () => currentPart() === "overview";
  const overview = entry("overview", () => ({ part: "overview", table: "" }), isCurrent, [
    glyphNode("▤"),
    "Overview",
    share,
  ]);
  return [overview, ...folding("tables", list)];
}

function rowEntries() {
  const ofType = CHANGE_TYPES.flatMap((type) => {
    const { count, name } = KINDS[type];
    const own = totals[count] > 0 && partEntry(count, signNode(type), name);
    if (type !== "update") return own;
    return [
      own,
      totals.unchanged > 0 && partEntry("unchanged", null, "No changed cells"),
      totals.oneSided > 0 && partEntry("one-sided", null, "One-sided"),
    ];
  });
  return [partEntry("all", glyphNode("≡"), "All changes"), ...ofType];
}

function cellEntries() {
  /** Columns of one name in several tables are one entry. @type {Map<string, Share & {column: Column}>} */
  const byName = new Map();
  for (const [column, { held, total }] of cellsByColumn()) {
    const sum = byName.get(column.name) ?? { column, held: 0, total: 0 };
    byName.set(column.name, { ...sum, held: sum.held + held, total: sum.total + total });
  }
  const list = [...byName.values()]
    .sort((a, b) => b.total - a.total)
    .map(({ column, ...share }) => {
      const { name } = column;
      const target = () => ({ part: "cells", column: name });
      const element = entry(`column-${name}`, target, () => state.column === name, [null, columnName(column), share]);
      return withTooltip(element, () => columnName(column));
    });
  return [totals.cells > 0 && partEntry("cells", glyphNode("▦"), "Changed cells"), ...folding("columns", list)];
}

function tagEntries() {
  const { held, total } = select(ANY_TIME);
  const list = [...report.tags].reverse().map(([name, id]) => {
    const [onPage, inAll] = [held, total].map((counts) =>
      [...counts].reduce((sum, [commit, own]) => sum + (commit.id > id ? rowsIn(own) : 0), 0),
    );
    const target = () => landing({ ...ANY_TIME, after: name });
    const share = { held: onPage, total: inAll };
    return entry(`tag-${name}`, target, () => state.after === name, [glyphNode("›"), `After ${name}`, share]);
  });
  return folding("tags", list);
}

function snapshotEntries() {
  const { chosen, countsOf } = chosenSnapshots(ANY_TIME);
  const heldOf = countsBy(select(ANY_TIME).held, ({ id }) => id);
  const list = chosen
    .slice(-LISTED_SNAPSHOTS)
    .reverse()
    .map((snapshot) => {
      const { id } = snapshot;
      const about = [snapshot.time?.slice(0, 16), snapshot.author].filter(Boolean).join(" · ");
      const tags = tagNodes(snapshot);
      const name = el(
        "span",
        "stack",
        messageNode(snapshot, IN_CELL),
        about && el("span", "muted", about),
        tags.some(Boolean) && listOf("span", "titled", tags),
      );
      const share = { held: rowsIn(heldOf(id)), total: rowsIn(countsOf(id)) };
      const target = () => ({ part: "all", ...onlySnapshot(id) });
      const element = entry(`snapshot-${id}`, target, () => state.snapshot === String(id), [
        el("span", "number", String(id)),
        name,
        share,
      ]);
      element.classList.add("snapshot");
      return withTooltip(element, () => snapshotSummary(snapshot, countsOf(id)));
    });
  const older = { held: chosen.length - list.length, total: chosen.length - list.length };
  return [
    snapshots.length > 0 && partEntry("snapshots", glyphNode("◷"), "All snapshots"),
    ...list,
    older.total > 0 &&
      entry(
        "older",
        () => ({ part: "snapshots", ...ANY_TIME }),
        () => false,
        [null, "Older snapshots", older],
      ),
  ];
}

export function drawSidebar() {
  entries.clear();
  fill(
    byId("sidebar"),
    hasSeveralTables && section("Tables", tableEntries()),
    section("Rows", rowEntries()),
    section("Cells", cellEntries()),
    section("Catalog", [
      report.lake !== null && partEntry("schema", glyphNode("◇"), "Schema changes"),
      report.log.length > 0 && partEntry("log", glyphNode("§"), "Log"),
    ]),
    section("Tags", tagEntries()),
    section("Snapshots", snapshotEntries()),
  );
}

export function markSidebar() {
  for (const [element, isCurrent] of entries) element.ariaCurrent = String(isCurrent());
  markSidebarStop();
  // On a narrow screen it is a strip.
  const [strip, current] = [byId("sidebar"), byId("sidebar").querySelector('[aria-current="true"]')];
  if (narrowScreen.matches && current) strip.scrollLeft += current.getBoundingClientRect().left - STRIP_LEAD;
}

// The changes that pass the filters, and their counts: on the page, and in the whole range.

import {
  CHANGE_TYPES,
  changes,
  columnsOf,
  commits,
  isOneSided,
  isUnchanged,
  KINDS,
  rowsIn,
  sumCounts,
} from "./data.js";
import { authorName } from "./filters.js";
import { keyFilter, searchFilter } from "./matching.js";
import { timeFilter } from "./range.js";
import { filterSignature, state } from "./state.js";

/** @import { Change, Commit, Counts } from "./data.js" */
/** @import { Filters } from "./state.js" */

/**
 * @typedef {object} Selection
 * @property {Change[]} changes
 * @property {(change: Change) => number[]} cellsOf The positions of its changed cells that pass.
 * @property {Map<Commit, Counts>} held For each commit of the chosen tables, author and time, what is on the page.
 * @property {Map<Commit, Counts>} total The same with what was left out, where the filters let that be known.
 * @property {boolean} byValue Whether a filter looks at values, which only the changes on the page have.
 * @property {boolean} unsure Whether changes that were left out may pass it.
 */

/**
 * @param {Filters} filters
 * @returns {(commit: Commit) => boolean}
 */
export function commitFilter(filters) {
  const { table, author } = filters;
  const isInTime = timeFilter(filters);
  return (commit) =>
    (!table || commit.table.name === table) && (!author || authorName(commit.author) === author) && isInTime(commit);
}

/**
 * What the extension counted, on the page or not.
 * @param {Commit} commit
 * @param {Filters} filters
 */
function knownCounts(commit, { kind, column }) {
  const counts = sumCounts(column || (kind && kind !== "update") ? [] : [commit]);
  if (column && (!kind || kind === "update")) {
    counts.updated = counts.cells = commit.byColumn[commit.table.places.get(column) ?? -1] ?? 0;
  }
  for (const type of CHANGE_TYPES.filter((each) => each !== "update" && !column)) {
    counts[KINDS[type].count] = !kind || kind === type ? commit[KINDS[type].count] : 0;
  }
  return counts;
}

/**
 * @param {Filters} filters
 * @returns {Selection}
 */
function makeSelection(filters) {
  const { kind, column, key } = filters;
  const [hasKey, search] = [keyFilter(filters), searchFilter(filters)];
  const inColumn = (/** @type {Change} */ change) =>
    column ? change.changed.filter((position) => columnsOf(change)[position].name === column) : change.changed;
  const cellsOf = (/** @type {Change} */ change) =>
    search ? inColumn(change).filter((position) => search.hasCell(change, position)) : inColumn(change);
  const held = new Map(commits.filter(commitFilter(filters)).map((commit) => [commit, sumCounts([])]));
  const passing = [];
  for (const change of changes) {
    const counts = held.get(change.commit);
    if (!counts || (kind && change.type !== kind) || (column && inColumn(change).length === 0)) continue;
    if (!hasKey(change) || (search && !search.hasRow(change))) continue;
    passing.push(change);
    counts[KINDS[change.type].count]++;
    counts.cells += cellsOf(change).length;
    if (isOneSided(change)) counts.oneSided++;
    if (isUnchanged(change)) counts.unchanged++;
  }
  const known = new Map([...held.keys()].map((commit) => [commit, knownCounts(commit, filters)]));
  const byValue = Boolean(key || search);
  const unsure = byValue && [...known].some(([commit, counts]) => commit.leftOut > 0 && rowsIn(counts) > 0);
  return { changes: passing, cellsOf, held, total: byValue ? held : known, byValue, unsure };
}

/** Those of the present view. @type {Map<string, Selection>} */
const selections = new Map();
let selectionsOf = "";

/** @param {Partial<Filters>} instead Filters to take in place of the view's. */
export function select(instead = {}) {
  if (selectionsOf !== filterSignature(state)) selections.clear();
  selectionsOf = filterSignature(state);
  const filters = { ...state, ...instead };
  const selection = selections.get(filterSignature(filters)) ?? makeSelection(filters);
  selections.set(filterSignature(filters), selection);
  return selection;
}

/**
 * Sums counts by something of their commits.
 * @template Group
 * @param {Map<Commit, Counts>} counts
 * @param {(commit: Commit) => Group} groupOf
 * @returns {(group: Group) => Counts}
 */
export function countsBy(counts, groupOf) {
  /** @type {Map<Group, Counts>} */
  const sums = new Map();
  for (const [commit, own] of counts)
    sums.set(groupOf(commit), sumCounts([own, sums.get(groupOf(commit)) ?? sumCounts([])]));
  return (group) => sums.get(group) ?? sumCounts([]);
}

/** Changed cells by table and column, under every filter but that on the column. */
export function cellsByColumn() {
  const { changes: passing, cellsOf, total, byValue } = select({ column: "" });
  /** @type {Map<import("./data.js").Column, {held: number, total: number}>} */
  const shares = new Map();
  const shareOf = (/** @type {import("./data.js").Column} */ column) => {
    const share = shares.get(column) ?? { held: 0, total: 0 };
    shares.set(column, share);
    return share;
  };
  for (const change of passing) {
    for (const position of cellsOf(change)) shareOf(columnsOf(change)[position]).held++;
  }
  for (const [{ table, byColumn }, { cells }] of byValue ? [] : total) {
    if (cells === 0) continue;
    for (const [position, count] of Object.entries(byColumn)) shareOf(table.columns[Number(position)]).total += count;
  }
  if (byValue) for (const share of shares.values()) share.total = share.held;
  return shares;
}

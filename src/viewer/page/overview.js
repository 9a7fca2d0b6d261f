// The sheet of tables by commits, on which a page of several tables opens.

import { fieldsCard } from "./cards.js";
import { chosenSnapshots, countFields, onlySnapshot } from "./catalog-sheets.js";
import { CHANGE_TYPES, KINDS, rowsIn, tables } from "./data.js";
import { el, listOf } from "./dom.js";
import { asideField, snapshotFields, tableField } from "./fields.js";
import { formatCount, formatTime, plural } from "./format.js";
import { countsBy, select } from "./selection.js";
import { refine, state } from "./state.js";

/** @import { Commit, Counts, Snapshot, Table } from "./data.js" */
/** @import { Field, Sheet } from "./sheet.js" */

/** A card leads to the table's changes, which have the rest. */
const COMMITS_ON_A_CARD = 5;

/**
 * A count for each kind of change that there is. A commit that changed no row changed the schema.
 * @param {Counts | undefined} counts
 */
function amountsOf(counts) {
  if (!counts) return [];
  const types = CHANGE_TYPES.filter((type) => counts[KINDS[type].count] > 0);
  const amounts = types.map((type) => ({ type, text: KINDS[type].sign + formatCount(counts[KINDS[type].count]) }));
  return amounts.length > 0 ? amounts : [{ type: "", text: "schema" }];
}

/**
 * @param {string} id
 * @param {string} name
 * @param {(table: Table) => Counts | undefined} countsOf
 * @returns {Field<Table>}
 */
function amountsField(id, name, countsOf) {
  const amounts = (/** @type {Table} */ table) => amountsOf(countsOf(table));
  return {
    id,
    name,
    // Sorted as a number, but set to the left, under its header's message.
    kind: "text",
    kindOf: () => "number",
    extraWidth: 34,
    unsearched: true,
    value: (table) => {
      const counts = countsOf(table);
      return counts ? String(rowsIn(counts)) : null;
    },
    text: (table) =>
      amounts(table)
        .map(({ text }) => text)
        .join(" "),
    render: (table) =>
      listOf(
        "span",
        "amounts",
        amounts(table).map(({ type, text }) => el("span", `sign ${type}`, text)),
      ),
  };
}

/**
 * One line for each table and commit, since paper and CSV have no room for a column a commit.
 * @param {Map<Commit, Counts>} counts
 * @param {Table[]} shown
 * @returns {Sheet<[Commit, Counts]>}
 */
function longOverview(counts, shown) {
  const { snapshot, time, author, message } = snapshotFields((/** @type {[Commit, Counts]} */ [commit]) => commit);
  const table = tableField((/** @type {[Commit, Counts]} */ [commit]) => commit.table);
  return {
    title: "",
    noun: "commit",
    items: shown.flatMap((each) => [...counts].filter(([commit]) => commit.table === each)),
    fields: [table, snapshot, ...countFields((/** @type {[Commit, Counts]} */ [, own]) => own), time, author, message],
  };
}

/** @returns {Sheet<Table>} */
export function overviewSheet() {
  const { total, byValue, unsure } = select();
  const byRow = byValue || state.kind || state.column;
  const counts = new Map([...total].filter(([, own]) => !byRow || rowsIn(own) > 0));
  const [ofTable, touched] = [
    countsBy(counts, ({ table }) => table),
    new Set([...counts.keys()].map(({ table }) => table)),
  ];
  const ofCommit = (/** @type {Table} */ table, /** @type {number} */ id) => {
    const commit = table.commits.get(id);
    return commit && counts.get(commit);
  };
  /** @type {(snapshot: Snapshot) => Field<Table>} */
  const commitField = ({ id, tags, author, message, time }) => ({
    ...amountsField(String(id), `Snapshot ${id}`, (table) => ofCommit(table, id)),
    badge: tags.join(", ") || undefined,
    label: [author, message].filter(Boolean).join(": ") || null,
    type: formatTime(time),
  });
  const label = { ...asideField("label", "Label", (/** @type {Table} */ table) => table.label), wrapsAt: 150 };
  const sealed = asideField("sealed", "Sealed to", (/** @type {Table} */ table) => table.sealed?.snapshot.toString());
  const heads = [
    { ...tableField((/** @type {Table} */ table) => table), pinned: /** @type {const} */ ("left") },
    ...(tables.some((table) => table.label) ? [label] : []),
    amountsField("rows", "In all", ofTable),
  ];
  const ofCommits = chosenSnapshots({}).chosen.reverse().map(commitField);
  const card = (/** @type {Table} */ table) => {
    const own = ofCommits.filter((field) => field.value(table) !== null);
    const older = own.length - COMMITS_ON_A_CARD;
    const rest = asideField("older", "Before", () => (older > 0 ? plural(older, "more commit") : null));
    return fieldsCard([...heads, ...own.slice(0, COMMITS_ON_A_CARD), rest, sealed], table);
  };
  return {
    title: "Tables by commits",
    noun: "table",
    items: tables.filter((table) => touched.has(table)),
    unsure,
    searched: true,
    fields: [...heads, ...ofCommits, ...(tables.some((table) => table.sealed) ? [sealed] : [])],
    card,
    open: (table, field) => {
      const own = ofCommit(table, Number(field?.id));
      const part = rowsIn(own ?? ofTable(table)) > 0 ? "all" : "schema";
      refine({ part, table: table.name ?? "", ...(own ? onlySnapshot(Number(field?.id)) : {}) });
    },
    exported: (shown) => longOverview(counts, shown),
    printed: (shown) => longOverview(counts, shown),
  };
}

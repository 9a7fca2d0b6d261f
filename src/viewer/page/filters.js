// What the filters can name, and what is wrong with a link that names something else.

import { CHANGE_TYPES, hasSeveralTables, linkedChange, report, snapshots, tables } from "./data.js";
import { readSnapshots, readTime, readVersion } from "./range.js";
import { state, strayFields } from "./state.js";

/** @import { Value } from "./data.js" */
/** @import { State } from "./state.js" */

/** @param {Value[]} names */
function distinct(names) {
  return [...new Set(names)].flatMap((name) => name || []);
}

const namedAuthors = distinct([...snapshots.map(({ author }) => author), ...report.log.map(({ by }) => by)]).sort();

/** Stands for a missing author in a link, and is no author's name. */
const NO_AUTHOR = namedAuthors.reduce((name) => (namedAuthors.includes(name) ? `(${name})` : name), "(none)");

/** @param {Value} author */
export function authorName(author) {
  return author || NO_AUTHOR;
}

export const authorNames = [...namedAuthors, NO_AUTHOR];
export const keyNames = distinct(tables.flatMap(({ keys, columns }) => keys.map((position) => columns[position].name)));
export const columnNames = distinct([
  ...tables.flatMap(({ columns }) => columns.map(({ name }) => name)),
  ...report.schema.map(({ column }) => column),
]);

/** The one table in view, if there is only one. */
export function chosenTable() {
  return hasSeveralTables ? tables.find(({ name }) => name === state.table) : tables.at(0);
}

/**
 * For each field that not every text will do for: whether this one does, and else what to say.
 * @type {[keyof State, (text: string) => boolean, (text: string) => string][]}
 */
const LINK_RULES = [
  ["table", (text) => tables.some(({ name }) => name === text), (text) => `It has no table ${text}.`],
  ["author", (text) => authorNames.includes(text), (text) => `It has no author ${text}.`],
  ["column", (text) => columnNames.includes(text), (text) => `It has no column ${text}.`],
  ["in", (text) => columnNames.includes(text), (text) => `It has no column ${text}.`],
  ["kind", (text) => CHANGE_TYPES.some((type) => type === text), (text) => `${text} is not insert, update or delete.`],
  [
    "snapshot",
    (text) => readSnapshots(text) !== undefined,
    (text) => `${text} is no snapshot id, tag or rising range, such as 4, 4-9 or 4-.`,
  ],
  ["after", (text) => readVersion(text) !== undefined, (text) => `${text} is no snapshot id or tag.`],
  ["from", (text) => readTime(text) !== undefined, (text) => `${text} is no date, such as 2025-05-31.`],
  ["to", (text) => readTime(text) !== undefined, (text) => `${text} is no date, such as 2025-05-31.`],
  ["row", (text) => linkedChange(text) !== undefined, (text) => `It has no row ${text}.`],
  ["side", (text) => ["old", "new", "both"].includes(text), (text) => `${text} is not old, new or both.`],
  ["columns", (text) => ["changed", "all"].includes(text), (text) => `${text} is not changed or all.`],
  ["theme", (text) => ["light", "dark"].includes(text), (text) => `${text} is not light or dark.`],
];

export function linkProblems() {
  const broken = LINK_RULES.filter(([field, holds]) => state[field] && !holds(state[field]));
  return [
    ...strayFields.map((name) =>
      Object.hasOwn(state, name) ? `Only the first “${name}” counts.` : `“${name}” is no filter.`,
    ),
    ...broken.map(([field, , complaint]) => complaint(`“${state[field]}”`)),
  ];
}

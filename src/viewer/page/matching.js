// Whether a change has the key, or the words, that were asked for.

import { changes, columnsOf, hasSeveralTables, imageOf, KINDS, tables } from "./data.js";
import { keyNames } from "./filters.js";
import { displayText } from "./format.js";
import { searchWords } from "./words.js";

/** @import { Change, Commit } from "./data.js" */
/** @import { Filters } from "./state.js" */
/** @import { Word } from "./words.js" */

/**
 * A table without a key is looked for in the columns that are keys of the others. With no key at all, it is a rowid.
 * @param {Filters} filters
 * @returns {(change: Change) => boolean}
 */
export function keyFilter({ key, in: column }) {
  if (!key) return () => true;
  if (!column && keyNames.length === 0) return ({ rowid }) => rowid === key;
  const names = (column ? [column] : keyNames).map((name) => name.toLowerCase());
  const placesIn = new Map(
    tables.map((table) => {
      const named = table.columns.flatMap(({ name }, position) => (names.includes(name.toLowerCase()) ? position : []));
      return [table, column || table.keys.length === 0 ? named : table.keys];
    }),
  );
  // One table may hold as a DOUBLE or a DECIMAL what another holds as an integer.
  const bare = (/** @type {string} */ number) => number.replace(/^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$/, "$1$2");
  const wanted = bare(key);
  return (change) =>
    (placesIn.get(change.commit.table) ?? []).some((position) => {
      const isText = columnsOf(change)[position].kind === "text";
      const matches = (/** @type {string | null | undefined} */ value) =>
        value === key || (!isText && typeof value === "string" && bare(value) === wanted);
      return matches(change.new?.[position]) || matches(change.old?.[position]);
    });
}

/**
 * @param {Word} word
 * @param {Change} change
 * @param {number} position
 */
function isInValue(word, change, position) {
  const has = (/** @type {string | null} */ value) => {
    if (word.test(value ?? "NULL")) return true;
    const isRounded = word.isNumber && value !== null && columnsOf(change)[position].kind === "float";
    return isRounded && word.test(displayText(value, "float"));
  };
  const [before, after] = [imageOf(change, "old")[position], imageOf(change)[position]];
  return has(after) || (before !== after && has(before));
}

/**
 * @param {Word} word
 * @param {Change} change
 * @param {number} position
 */
function isInName(word, change, position) {
  const { name, label } = columnsOf(change)[position];
  return word.test(name) || (label !== null && word.test(label));
}

/**
 * Finds a word in who made a change, why, to which table and of which kind. Ids and times have filters of their own.
 * @param {Word} word
 * @returns {(change: Change) => boolean}
 */
function commitSearch(word) {
  /** @type {Map<Commit, boolean>} */
  const known = new Map();
  const kinds = Object.entries(KINDS).flatMap(([type, { name }]) => (word.test(name) ? type : []));
  return ({ commit, type }) => {
    if (!known.has(commit)) {
      const texts = [commit.author, commit.message, hasSeveralTables && commit.table.name];
      known.set(
        commit,
        texts.some((text) => text && word.test(text)),
      );
    }
    return known.get(commit) || kinds.includes(type);
  };
}

/** @param {string} text */
function searchAll(text) {
  const wanted = searchWords(text).map((word) => ({ word, isInCommit: commitSearch(word) }));
  const isInRow = (/** @type {Change} */ change) =>
    wanted.every(
      ({ word, isInCommit }) =>
        isInCommit(change) ||
        change.changed.some((position) => isInName(word, change, position)) ||
        columnsOf(change).some((_, position) => isInValue(word, change, position)),
    );
  const found = changes.map(isInRow);
  return {
    text,
    /** @param {Change} change */
    hasRow: (change) => found[change.index],
    /**
     * Of its row's other values, a cell has only the key.
     * @param {Change} change
     * @param {number} position
     */
    hasCell: (change, position) =>
      wanted.every(
        ({ word, isInCommit }) =>
          isInCommit(change) ||
          isInName(word, change, position) ||
          [position, ...change.commit.table.keys].some((place) => isInValue(word, change, place)),
      ),
  };
}

/** @type {ReturnType<typeof searchAll> | undefined} */
let lastSearch;

/**
 * None if there is nothing to search for.
 * @param {Filters} filters
 */
export function searchFilter({ search }) {
  const text = search.trim();
  if (text && lastSearch?.text !== text) lastSearch = searchAll(text);
  return text ? lastSearch : undefined;
}

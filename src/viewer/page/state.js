// The view, kept in the URL's fragment so that a link or a reload shows the same thing.

import { tables } from "./data.js";

/** They combine, and stay when the part changes. `in` names the column in which `key` is looked for. */
export const NO_FILTERS = {
  table: "",
  author: "",
  key: "",
  in: "",
  column: "",
  kind: "",
  snapshot: "",
  after: "",
  from: "",
  to: "",
  search: "",
};
export const ANY_TIME = { snapshot: "", after: "", from: "", to: "" };

/**
 * @typedef {typeof NO_FILTERS} Filters
 * @typedef {keyof Filters} Filter
 * @typedef {typeof state} State
 */

/** Every field is text, and empty means the default. */
export const state = { part: "", ...NO_FILTERS, side: "", columns: "", sort: "", row: "", theme: "" };
export const FILTERS = /** @type {Filter[]} */ (Object.keys(NO_FILTERS));
const STATE_FIELDS = /** @type {(keyof State)[]} */ (Object.keys(state));

/** What the link holds that the view cannot. @type {string[]} */
export const strayFields = [];

let redraw = () => {};

/** @param {() => void} draw Called now, and after every change of view. */
export function watchState(draw) {
  const read = () => {
    const fragment = new URLSearchParams(location.hash.slice(1));
    for (const field of STATE_FIELDS) state[field] = fragment.get(field) ?? "";
    // The SQL functions name a table with its schema.
    state.table = tables.find(({ fullName }) => fullName === state.table)?.name ?? state.table;
    const isStray = (/** @type {string} */ name) => !Object.hasOwn(state, name) || fragment.getAll(name).length > 1;
    strayFields.splice(0, Infinity, ...new Set([...fragment.keys()].filter(isStray)));
    draw();
  };
  redraw = draw;
  addEventListener("hashchange", read);
  read();
}

/**
 * Another part or filter is a step for the Back button, and so is opening or closing a row. Typing and sorting are not.
 * @param {Partial<State>} change
 */
function isStep(change) {
  const next = { ...state, ...change };
  const moves = FILTERS.some((name) => name !== "search" && next[name] !== state[name]);
  return moves || next.part !== state.part || !next.row !== !state.row;
}

/** @param {Partial<State>} change */
export function update(change) {
  const steps = isStep(change);
  Object.assign(state, change);
  strayFields.length = 0;
  const fragment = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  const url = `${location.href.split("#")[0]}#${fragment}`;
  try {
    if (steps) history.pushState(null, "", url);
    else history.replaceState(null, "", url);
  } catch {
    // A notebook's sandboxed frame has no URL of its own to keep the view in.
  }
  redraw();
}

/**
 * Changes the part or the filters, and closes the row's history.
 * @param {Partial<State>} target
 */
export function refine(target) {
  update({ row: "", ...("part" in target && target.part !== state.part ? { sort: "" } : {}), ...target });
}

/**
 * The same for any two views that hold the same items.
 * @param {Partial<Filters>} filters
 */
export function filterSignature(filters) {
  return JSON.stringify(FILTERS.map((name) => filters[name]));
}

// A sheet is what the main panel shows: items and fields. The grid, the printout and the CSV file all draw from it.

import { displayText, isNumeric } from "./format.js";
import { IN_CELL, valueNode } from "./values.js";
import { searchWords } from "./words.js";

/** @import { Kind, Value } from "./data.js" */
/** @import { Filter } from "./state.js" */
/** @import { Room } from "./values.js" */

/**
 * @template Item
 * @typedef {object} Field
 * @property {string} id Names the field in the URL.
 * @property {string} name
 * @property {Kind} kind
 * @property {(item: Item) => Value} value Exact, for sorting and CSV.
 * @property {(item: Item) => Kind} [kindOf] For a field whose values come from several columns.
 * @property {(item: Item) => string} [text] What is shown, if that is not the value.
 * @property {(item: Item, room: Room) => Node | string} [render]
 * @property {(item: Item) => Node | null} [tooltip]
 * @property {(item: Item) => boolean} [changed]
 * @property {Value} [label]
 * @property {string} [type]
 * @property {string} [badge]
 * @property {"left" | "right"} [pinned] The edge at which it stays in view when the grid scrolls sideways.
 * @property {number} [wrapsAt] The width past which its text takes a second line.
 * @property {boolean} [unsearched]
 * @property {boolean} [aside] About the change, not of the table.
 * @property {number} [extraWidth] Pixels that its rendering takes beyond its text.
 */

/**
 * @template Item
 * @typedef {object} Sheet
 * @property {string} title
 * @property {string} noun
 * @property {Item[]} items
 * @property {Field<Item>[]} fields
 * @property {number} [total] How many items the whole range has, where the page may hold fewer.
 * @property {boolean} [unsure] Whether changes that the page left out may belong in it, in a number that is not known.
 * @property {boolean} [searched] Whether its items have been through the search already.
 * @property {Filter[]} [ignores] The filters that mean nothing for its items.
 * @property {{side?: string, columns?: string, schema?: string}} [switches] Those that it offers, each with its choice.
 * @property {(item: Item, field?: Field<Item>) => void} [open]
 * @property {(item: Item) => string} [row] The item's value of `state.row`.
 * @property {(items: Item[]) => Sheet<any>} [exported] The form for CSV, if it differs.
 * @property {(items: Item[]) => Sheet<any>} [printed] The form for paper, if it differs.
 * @property {(item: Item) => number} [weight] How many values an item prints, if not one for each field.
 * @property {(item: Item) => Node} [card] An item on a narrow screen, if not as a list of its fields.
 */

/**
 * @template Item
 * @param {Field<Item>} field
 * @param {Item} item
 */
export function fieldText(field, item) {
  if (field.text) return field.text(item);
  const value = field.value(item);
  if (value === null) return field.aside ? "" : "NULL";
  return displayText(value, field.kind);
}

/**
 * @template Item
 * @param {Field<Item>} field
 * @param {Item} item
 */
export function fieldNode(field, item, room = IN_CELL) {
  if (field.render) return field.render(item, room);
  if (field.value(item) === null) return field.aside ? "" : valueNode(null, room);
  return valueNode(fieldText(field, item), room);
}

/**
 * @template Item
 * @param {Field<Item>} field
 * @param {Item} item
 */
export function holdsNumber(field, item) {
  return isNumeric(field.kindOf?.(item) ?? field.kind);
}

/**
 * @template Item
 * @param {Field<Item>} field
 * @param {Item} [item] None for the header.
 */
export function fieldClasses(field, item) {
  const changed = item !== undefined && field.changed?.(item);
  return `cell${isNumeric(field.kind) ? " numeric" : ""}${field.aside ? " aside" : ""}${changed ? " changed" : ""}`;
}

/** @type {Record<string, number>} */
const NOT_FINITE = { inf: Infinity, "-inf": -Infinity, nan: Infinity, "-nan": Infinity };

/**
 * @template {string | number} T
 * @param {T} a
 * @param {T} b
 */
function order(a, b) {
  return a < b ? -1 : Number(a > b);
}

/**
 * Missing values come last in both directions.
 * @template Item
 * @param {Item[]} items
 * @param {Field<Item>} field
 * @param {number} direction
 */
function sortedBy(items, field, direction) {
  const keyed = [];
  const missing = [];
  for (const item of items) {
    const text = field.value(item);
    if (text === null) missing.push(item);
    else if (holdsNumber(field, item)) keyed.push({ item, text, key: NOT_FINITE[text] ?? Number(text) });
    else keyed.push({ item, text, key: text.toLowerCase() });
  }
  keyed.sort((a, b) => {
    if (typeof a.key !== typeof b.key) return direction * order(typeof a.key, typeof b.key);
    // Exact numbers that one double stands for are told apart by their digits.
    const sign = typeof a.key === "number" && a.text[0] === "-" ? -1 : 1;
    return direction * (order(a.key, b.key) || sign * (a.text.length - b.text.length || order(a.text, b.text)));
  });
  return keyed.map(({ item }) => item).concat(missing);
}

/**
 * The items that match the search, in the order asked for.
 * @template Item
 * @param {Sheet<Item>} sheet
 * @param {string} search
 * @param {string} sort A field's id, after `-` for descending.
 */
export function arrange({ items, fields, searched }, search, sort) {
  const wanted = searched ? [] : searchWords(search);
  const hasAll = (/** @type {Item} */ item) =>
    wanted.every((word) => fields.some((field) => word.test(fieldText(field, item))));
  const found = wanted.length > 0 ? items.filter(hasAll) : items;
  const field = fields.find(({ id }) => id === sort.replace(/^-/, ""));
  return field ? sortedBy(found, field, sort.startsWith("-") ? -1 : 1) : found;
}

// Values as elements: a missing value looks like no text, and characters that cannot be seen are drawn.

import { diffWords } from "./diff.js";
import { el, listOf, withAttributes } from "./dom.js";
import { displayPair, isNumeric } from "./format.js";

/** @import { Column, Value } from "./data.js" */
/** @import { Piece } from "./diff.js" */

/**
 * How much of a value a place has room for: characters in all, and before the first marked word.
 * @typedef {{length: number, lead: number}} Room
 */
export const IN_CELL = { length: 160, lead: 14 };
export const IN_TOOLTIP = { length: 700, lead: 160 };
export const IN_FULL = { length: 200000, lead: 100000 };

/** Shorter texts are read at a glance, and marks would only clutter them. */
const LONG_TEXT = 16;
const UNSEEN = /([\p{Cc}\u00a0\u00ad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff])/u;

/** @type {Record<string, string>} */
const SYMBOLS = { "\n": "↵", "\t": "⇥" };

/** @param {string} character */
function unseenCharacter(character) {
  const code = character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return el("span", character === "\n" ? "unseen newline" : "unseen", SYMBOLS[character] ?? `U+${code}`);
}

/**
 * @param {string} text
 * @param {boolean} atStart Whether the text starts its value, where spaces would not show.
 * @param {boolean} atEnd
 */
function visibleText(text, atStart, atEnd) {
  let start = 0;
  let end = text.length;
  while (atStart && text[start] === " ") start++;
  while (atEnd && end > start && text[end - 1] === " ") end--;
  const spaces = (/** @type {number} */ count) => count > 0 && el("span", "unseen", "·".repeat(count));
  const parts = text.slice(start, end).split(UNSEEN);
  return [spaces(start), ...parts.map((part, i) => (i % 2 ? unseenCharacter(part) : part)), spaces(text.length - end)];
}

/**
 * @param {Piece[]} pieces
 * @param {Room} room
 * @param {"del" | "ins"} markTag
 */
function piecesNode(pieces, room, markTag) {
  const node = el("bdi");
  let left = room.length;
  for (const [i, piece] of pieces.entries()) {
    const skipsLead = i === 0 && !piece.marked && pieces.length > 1 && piece.text.length > room.lead + 4;
    const text = skipsLead ? `…${piece.text.slice(-room.lead)}` : piece.text;
    const children = visibleText(text.slice(0, left), i === 0, i === pieces.length - 1 && text.length <= left);
    node.append(listOf(piece.marked ? markTag : "span", "", children));
    left -= text.length;
    if (left < 0) {
      node.append("…");
      break;
    }
  }
  return node;
}

/**
 * @param {Value} text
 * @param {Room} room
 * @returns {Node | string}
 */
export function valueNode(text, room) {
  if (text === null)
    return withAttributes(el("span", "missing", "NULL"), { role: "img", "aria-label": "missing value" });
  if (text === "") return el("span", "missing", "empty");
  const isPlain = text.length <= room.length && text[0] !== " " && text.at(-1) !== " " && !UNSEEN.test(text);
  return isPlain ? text : piecesNode([{ text, marked: false }], room, "ins");
}

/**
 * The old and the new value of a changed cell, with the changed words of a long text marked.
 * @param {Value} before
 * @param {Value} after
 * @param {Column} column
 * @param {Room} room
 */
export function pairNodes(before, after, column, room) {
  const [left, right] = displayPair(before, after, column.kind);
  if (isNumeric(column.kind) || !left || !right || Math.max(left.length, right.length) < LONG_TEXT) {
    return [el("span", "old whole", valueNode(left, room)), el("span", "new whole", valueNode(right, room))];
  }
  const [removed, added] = diffWords(left, right);
  return [el("span", "old", piecesNode(removed, room, "del")), el("span", "new", piecesNode(added, room, "ins"))];
}

/**
 * Both values of a changed cell, one above the other.
 * @param {Value} before
 * @param {Value} after
 * @param {Column} column
 * @param {Room} room
 */
export function pairList(before, after, column, room) {
  const [left, right] = pairNodes(before, after, column, room);
  return el("dl", "pair", el("dt", "", "Old"), el("dd", "", left), el("dt", "", "New"), el("dd", "", right));
}

/** @param {Column} column */
export function columnName(column) {
  return el("span", "column-name", el("b", "", column.name), column.label && el("span", "muted", column.label));
}

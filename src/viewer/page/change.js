// One change in words: which row, from what, to what, who and why.

import { columnsOf, hasSeveralTables, imageOf, isOneSided, isUnchanged, KINDS } from "./data.js";
import { el, listOf } from "./dom.js";
import { asideField, bylineNode, messageNode, signNode } from "./fields.js";
import { displayPair, displayText, formatCount } from "./format.js";
import { columnName, IN_TOOLTIP, pairList, pairNodes, valueNode } from "./values.js";

/** @import { Change, Value } from "./data.js" */
/** @import { Field } from "./sheet.js" */
/** @import { Room } from "./values.js" */
/** @typedef {{change: Change, position: number}} Cell */

/** Of an inserted or deleted row, whose history has the rest. */
const VALUES_ON_A_CARD = 8;

/**
 * What sets an update apart, if anything.
 * @param {Change} change
 */
function remarkOn(change) {
  if (isOneSided(change)) return change.old ? "old side only" : "new side only";
  return isUnchanged(change) ? "no changed cells" : "";
}

/** @param {Change} change */
export function changeBadge(change) {
  const remark = remarkOn(change);
  return el("span", "badge", signNode(change.type), KINDS[change.type].name, remark && el("span", "remark", remark));
}

/** @type {Field<Change>} */
export const KIND_FIELD = {
  ...asideField("change_type", "Change", (change) => `${KINDS[change.type].name} ${remarkOn(change)}`),
  render: changeBadge,
  extraWidth: 22,
};

/**
 * @param {Cell} cell
 * @returns {[Value, Value]}
 */
export function valuesOf({ change, position }) {
  return [change.old?.[position] ?? null, change.new?.[position] ?? null];
}

/** @param {Cell} cell */
export function columnOf({ change, position }) {
  return columnsOf(change)[position];
}

/** @param {Cell} cell */
export function cellTooltip(cell) {
  return el("div", "", columnName(columnOf(cell)), pairList(...valuesOf(cell), columnOf(cell), IN_TOOLTIP));
}

/**
 * @param {Cell} cell
 * @param {string} side
 */
export function cellText(cell, side) {
  const pair = displayPair(...valuesOf(cell), columnOf(cell).kind);
  const [before, after] = pair.map((text) => (text === "" ? "empty" : (text ?? "NULL")));
  return side === "both" ? `${before} → ${after}` : side === "old" ? before : after;
}

/**
 * @param {Cell} cell
 * @param {string} side
 * @param {Room} room
 */
export function cellNode(cell, side, room) {
  const [before, after] = pairNodes(...valuesOf(cell), columnOf(cell), room);
  if (side === "both") return el("span", "both", before, el("span", "arrow", "→"), after);
  return side === "old" ? before : after;
}

/**
 * @param {Change} change
 * @param {number} position
 */
export function imageText(change, position) {
  const value = imageOf(change)[position];
  return value === null ? null : displayText(value, columnsOf(change)[position].kind);
}

/**
 * @param {Change} change
 * @param {number} position
 * @param {Room} room
 */
export function imageValue(change, position, room) {
  return valueNode(imageText(change, position), room);
}

/**
 * An update's changed cells, or else the row's values that are not NULL.
 * @param {Change} change
 */
export function positionsOf(change) {
  if (change.old && change.new) return change.changed;
  return imageOf(change).flatMap((value, position) => (value === null ? [] : position));
}

/**
 * Those of `positionsOf` that the row's key does not tell.
 * @param {Change} change
 */
export function toldPositions(change) {
  return positionsOf(change).filter((position) => change.changed.length > 0 || !columnsOf(change)[position].key);
}

/**
 * @param {Change} change
 * @param {number[]} positions
 * @param {Room} room
 */
export function valuesNode(change, positions, room) {
  const told = positions.map((position) => {
    const isEdit = change.changed.length > 0;
    const value = isEdit ? cellNode({ change, position }, "both", room) : imageValue(change, position, room);
    return el(
      "span",
      isEdit ? "told edited" : "told",
      el("span", "muted", `${columnsOf(change)[position].name} `),
      value,
    );
  });
  return listOf("span", "values", told);
}

/**
 * @param {Change} change
 * @param {Room} room
 */
export function keyNode(change, room) {
  const parts = change.commit.table.keys.map((position) =>
    el("span", "told", el("span", "muted", `${columnsOf(change)[position].name} `), imageValue(change, position, room)),
  );
  return listOf("span", "values", parts.length > 0 ? parts : [el("span", "muted", "rowid "), change.rowid]);
}

/**
 * @param {Change} change
 * @param {number[]} positions
 */
export function changeCard(change, positions) {
  const { commit } = change;
  const shown = change.changed.length > 0 ? positions : positions.slice(0, VALUES_ON_A_CARD);
  const more = positions.length - shown.length;
  const place = el("bdi", "muted", hasSeveralTables && `${commit.table.name} · `, `Snapshot ${commit.id}`);
  return el(
    "span",
    "stack",
    el("span", "spread", changeBadge(change), place),
    el("b", "", keyNode(change, IN_TOOLTIP)),
    el(
      "span",
      "",
      valuesNode(change, shown, IN_TOOLTIP),
      more > 0 && el("span", "muted", ` and ${formatCount(more)} more`),
    ),
    messageNode(commit),
    bylineNode(commit),
  );
}

// Fields and marks that several sheets share.

import { imageOf, KINDS, keyColumns, report, snapshotById } from "./data.js";
import { el, withAttributes } from "./dom.js";
import { formatTime } from "./format.js";

/** @import { Change, ChangeType, Snapshot, Value } from "./data.js" */
/** @import { Field } from "./sheet.js" */

/** @param {ChangeType} type */
export function signNode(type) {
  return withAttributes(el("span", `sign ${type}`, KINDS[type].sign), { "aria-hidden": true });
}

/**
 * A field that describes an item, and is blank where it has nothing to say.
 * @template Item
 * @param {string} id
 * @param {string} name
 * @param {(item: Item) => Value | undefined} value
 * @returns {Field<Item>}
 */
export function asideField(id, name, value) {
  return { id, name, kind: "text", aside: true, value: (item) => value(item) ?? null };
}

/**
 * @template Item
 * @param {(item: Item) => number} idOf
 * @returns {Record<"snapshot" | "time" | "author" | "message", Field<Item>>}
 */
export function snapshotFields(idOf) {
  const of = (/** @type {Item} */ item) => snapshotById.get(idOf(item));
  return {
    snapshot: {
      ...asideField("snapshot_id", "Snapshot", (item) => String(idOf(item))),
      kind: "number",
    },
    time: {
      ...asideField("snapshot_time", "Time", (item) => of(item)?.time),
      text: (item) => formatTime(of(item)?.time ?? null),
    },
    author: asideField("author", "Author", (item) => of(item)?.author),
    message: asideField("commit_message", "Message", (item) => of(item)?.message),
  };
}

/**
 * A column of the table, from one side of a change.
 * @template Item
 * @param {number} position
 * @param {(item: Item) => Change} changeOf
 * @param {string} side
 * @returns {Field<Item>}
 */
export function columnField(position, changeOf, side) {
  const { name, label, type, kind, key, dropped } = report.columns[position];
  const badge = (key && "key") || (dropped && "dropped") || undefined;
  const value = (/** @type {Item} */ item) => imageOf(changeOf(item), side)[position];
  return { id: `.${name}`, name, label, type, kind, badge, pinned: key, value };
}

/**
 * Puts a sheet's own fields between those that say which row changed and those that say who changed it.
 * @template Item
 * @param {(item: Item) => Change} changeOf
 * @param {Field<Item>[]} fields
 * @returns {Field<Item>[]}
 */
export function framedFields(changeOf, fields) {
  const { snapshot, author, message } = snapshotFields((/** @type {Item} */ item) => changeOf(item).snapshot);
  const rowid = asideField("rowid", "Rowid", (/** @type {Item} */ item) => changeOf(item).rowid);
  const hasAny = (/** @type {keyof Snapshot} */ name) => report.snapshots.some((each) => each[name] !== null);
  return [
    snapshot,
    { ...rowid, kind: "number", pinned: keyColumns.length === 0 },
    ...fields,
    ...(hasAny("author") ? [author] : []),
    ...(hasAny("message") ? [message] : []),
  ];
}

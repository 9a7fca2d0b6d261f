// Fields and marks that several sheets share.

import { imageOf, KINDS, snapshots } from "./data.js";
import { el, withAttributes } from "./dom.js";
import { formatTime } from "./format.js";
import { IN_TOOLTIP, valueNode } from "./values.js";

/** @import { Change, ChangeType, Snapshot, Table, Value } from "./data.js" */
/** @import { Field } from "./sheet.js" */

/** @param {ChangeType} type */
export function signNode(type) {
  return withAttributes(el("span", `sign ${type}`, KINDS[type].sign), { "aria-hidden": true });
}

/** @param {Snapshot} snapshot */
export function tagNodes({ tags, amendments }) {
  return [...tags.map((tag) => el("span", "tag", tag)), amendments.length > 0 && el("span", "remark", "amended")];
}

/** @param {Snapshot} snapshot */
export function messageNode({ message }, room = IN_TOOLTIP) {
  return message ? el("span", "message", valueNode(message, room)) : el("span", "message absent", "No message");
}

/** @param {Snapshot} snapshot */
export function bylineNode({ author, time }) {
  const who = author ? el("bdi", "", author) : el("span", "absent", "No author");
  return el("span", "muted byline", who, time && ` · ${formatTime(time)}`);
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
 * @param {string} id
 * @param {string} name
 * @param {(item: Item) => number | string | null | undefined} value
 * @returns {Field<Item>}
 */
export function idField(id, name, value) {
  return { ...asideField(id, name, (item) => value(item)?.toString()), kind: "number" };
}

/**
 * @template Item
 * @param {string} id
 * @param {(item: Item) => Value} time
 * @returns {Field<Item>}
 */
export function timeField(id, time) {
  // With its offset, so that no reader of the CSV takes it for local time.
  const exact = asideField(id, "Time (UTC)", (/** @type {Item} */ item) => time(item)?.concat("+00"));
  return { ...exact, text: (item) => time(item)?.slice(0, 19) ?? "", wrapsAt: 72 };
}

/**
 * @template Item
 * @param {(item: Item) => Table} tableOf
 * @returns {Field<Item>}
 */
export function tableField(tableOf) {
  return { id: "table_name", name: "Table", kind: "text", value: (item) => tableOf(item).name };
}

/**
 * @template Item
 * @param {(item: Item) => Snapshot} of
 * @returns {Record<"snapshot" | "time" | "author" | "message", Field<Item>>}
 */
export function snapshotFields(of) {
  return {
    snapshot: idField("snapshot_id", "Snapshot", (item) => of(item).id),
    time: timeField("snapshot_time", (item) => of(item).time),
    author: { ...asideField("author", "Author", (/** @type {Item} */ item) => of(item).author), wrapsAt: 90 },
    message: {
      ...asideField("commit_message", "Message", (/** @type {Item} */ item) => of(item).message),
      wrapsAt: 170,
    },
  };
}

/**
 * A column of a table, from one side of a change.
 * @template Item
 * @param {Table} table
 * @param {number} position
 * @param {(item: Item) => Change} changeOf
 * @param {string} side
 * @returns {Field<Item>}
 */
export function columnField(table, position, changeOf, side) {
  const { name, label, type, kind, key, dropped } = table.columns[position];
  const badge = (key && "key") || (dropped && "dropped") || undefined;
  const value = (/** @type {Item} */ item) => imageOf(changeOf(item), side)[position];
  return { id: `.${name}`, name, label, type, kind, badge, pinned: key ? "left" : undefined, value };
}

/**
 * The fields that say which commit made a change, and to which rowid. Those that every commit lacks are left out.
 * @template Item
 * @param {(item: Item) => Change} changeOf
 */
export function commitFields(changeOf) {
  const { snapshot, time, author, message } = snapshotFields((/** @type {Item} */ item) => changeOf(item).commit);
  const ifAny = (/** @type {keyof Snapshot} */ name, /** @type {Field<Item>} */ field) =>
    snapshots.some((each) => each[name] !== null) ? [{ ...field, pinned: /** @type {const} */ ("right") }] : [];
  return {
    snapshot: { ...snapshot, unsearched: true },
    rowid: { ...idField("rowid", "Rowid", (/** @type {Item} */ item) => changeOf(item).rowid), unsearched: true },
    when: ifAny("time", { ...time, unsearched: true }),
    why: [...ifAny("author", author), ...ifAny("message", message)],
  };
}

/**
 * Puts a sheet's own fields between those that say which row of a table changed, and when, by whom and why.
 * @template Item
 * @param {Table} table
 * @param {(item: Item) => Change} changeOf
 * @param {Field<Item>[]} fields
 * @returns {Field<Item>[]}
 */
export function framedFields(table, changeOf, fields) {
  const { snapshot, rowid, when, why } = commitFields(changeOf);
  if (table.keys.length > 0) return [...fields, snapshot, rowid, ...when, ...why];
  return [{ ...rowid, pinned: "left" }, ...fields, snapshot, ...when, ...why];
}

/**
 * As `framedFields`, in the order of a CSV file, to which fields are only ever added last.
 * @template Item
 * @param {(item: Item) => Change} changeOf
 * @param {Field<Item>[]} fields
 */
export function exportedFields(changeOf, fields) {
  const { snapshot, rowid, when, why } = commitFields(changeOf);
  return [snapshot, rowid, ...fields, ...why, ...when];
}

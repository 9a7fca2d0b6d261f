// The filters on time: `snapshot`, `after`, `from` and `to`.

import { tagged } from "./data.js";

/** @import { Value } from "./data.js" */
/** @import { Filters } from "./state.js" */

/**
 * The snapshot that an id or a tag names.
 * @param {string} text
 */
export function readVersion(text) {
  return /^\d+$/.test(text) ? Number(text) : tagged.get(text);
}

/**
 * The first and the last snapshot of `3`, `3-9`, `3-` or `-9`, where a tag may stand for an id.
 * @param {string} text
 * @returns {[number, number] | undefined}
 */
export function readSnapshots(text) {
  const only = readVersion(text);
  if (only !== undefined) return [only, only];
  // A tag's name may have dashes of its own.
  for (const { index = 0 } of text.matchAll(/-/g)) {
    const [start, end] = [text.slice(0, index).trim(), text.slice(index + 1).trim()];
    const [first, last] = [start ? readVersion(start) : -Infinity, end ? readVersion(end) : Infinity];
    if (first !== undefined && last !== undefined && first <= last && (start || end)) return [first, last];
  }
  return undefined;
}

/**
 * A day or a time in UTC, written as the page's times start.
 * @param {string} text
 */
export function readTime(text) {
  if (!/^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?$/.test(text)) return undefined;
  const iso = text.replace(" ", "T");
  const exists = new Date(iso.length > 10 ? `${iso}Z` : iso).toJSON()?.startsWith(iso);
  return exists ? iso.replace("T", " ") : undefined;
}

/**
 * A bound that cannot be read lets nothing through.
 * @param {Filters} filters
 * @returns {(point: {id: number, time: Value}) => boolean}
 */
export function timeFilter({ snapshot, after, from, to }) {
  const [first, last] = snapshot ? (readSnapshots(snapshot) ?? [NaN, NaN]) : [-Infinity, Infinity];
  const seen = after ? (readVersion(after) ?? NaN) : -Infinity;
  const [start, end] = [from && readTime(from), to && readTime(to)];
  if (start === undefined || end === undefined) return () => false;
  const isInTime = (/** @type {Value} */ time) =>
    time === null ? !start && !end : time >= start && time.slice(0, end.length) <= end;
  return ({ id, time }) => id >= first && id <= last && id > seen && isInTime(time);
}

/** @param {string} text A value of the filter `snapshot`. */
export function snapshotsText(text) {
  const [first, last] = readSnapshots(text) ?? [];
  if (first === undefined || first === last) return `Snapshot ${text}`;
  if (first === -Infinity) return `Up to snapshot ${last}`;
  return last === Infinity ? `From snapshot ${first}` : `Snapshots ${first} to ${last}`;
}

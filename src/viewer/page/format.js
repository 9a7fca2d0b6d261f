// Values and counts as text.

/** @import { Kind, Value } from "./data.js" */

const SIGNIFICANT_DIGITS = 15;
const GROUPED = new Intl.NumberFormat("en-US");
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact" });

/** @param {number} count */
export function formatCount(count) {
  return GROUPED.format(count);
}

/** @param {number} count */
export function shortCount(count) {
  return count < 10000 ? formatCount(count) : COMPACT.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${formatCount(count)} ${count === 1 ? noun : `${noun.replace(/y$/, "ie")}s`}`;
}

/** @param {{held: number, total: number}} share How many are on the page, of how many there are. */
export function formatShare({ held, total }) {
  return held < total ? `${formatCount(held)} of ${formatCount(total)}` : formatCount(total);
}

/** @param {Value} time As the extension gives it, in UTC. */
export function formatTime(time) {
  return time === null ? "" : `${time.slice(0, 19)} UTC`;
}

/** @param {string} name Such as `type_changed`. */
export function sentenceCase(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/**
 * @param {string} value
 * @param {Kind} kind
 */
export function displayText(value, kind) {
  if (kind !== "float") return value;
  if (value.length <= SIGNIFICANT_DIGITS) return value.endsWith(".0") ? value.slice(0, -2) : value;
  const rounded = Number(Number(value).toPrecision(SIGNIFICANT_DIGITS));
  if (!Number.isFinite(rounded)) return value;
  return Math.abs(rounded) >= 10 ** SIGNIFICANT_DIGITS ? rounded.toExponential() : String(rounded);
}

/**
 * The two sides of a changed cell. Where rounding would hide the change, they keep every digit.
 * @param {Value} before
 * @param {Value} after
 * @param {Kind} kind
 * @returns {[Value, Value]}
 */
export function displayPair(before, after, kind) {
  const [left, right] = [before, after].map((value) => (value === null ? null : displayText(value, kind)));
  return left === right ? [before, after] : [left, right];
}

/** @param {Kind} kind */
export function isNumeric(kind) {
  return kind === "float" || kind === "number";
}

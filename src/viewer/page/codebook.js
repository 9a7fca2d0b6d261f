// A schema event's two sides as a reader would say them. A codebook's come as JSON.

import { formatCount } from "./format.js";

/** @import { SchemaEvent, Value } from "./data.js" */
/** @typedef {{value_labels?: [string, string][]} & Record<string, unknown>} Codebook */

/**
 * One edited label would be lost among hundreds, so those that the other side has too are only counted.
 * @param {[string, string][]} labels
 * @param {[string, string][]} others
 */
function labelsText(labels, others) {
  const known = new Map(others);
  const own = labels.filter(([code, label]) => known.get(code) !== label);
  const same = labels.length - own.length;
  const texts = own.map(([code, label]) => `${code} = “${label}”`);
  return [...texts, ...(same > 0 ? [`${formatCount(same)} unchanged`] : [])].join(", ");
}

/**
 * @param {Codebook} codebook
 * @param {Codebook} other
 */
function codebookText(codebook, other) {
  const told = (/** @type {string} */ name) =>
    name === "value_labels"
      ? labelsText(codebook.value_labels ?? [], other.value_labels ?? [])
      : [codebook[name]].flat().join(name === "missing_range" ? " to " : ", ");
  return Object.keys(codebook)
    .map((name) => `${name.replaceAll("_", " ")}: ${told(name)}`)
    .join("; ");
}

/**
 * @param {SchemaEvent} event
 * @returns {Value[]} The old side and the new.
 */
export function eventSides({ change, old, new: now }) {
  if (change !== "codebook_changed") return [old, now];
  const [before, after] = [old, now].map((json) => JSON.parse(json ?? "{}"));
  return [old && codebookText(before, after), now && codebookText(after, before)];
}

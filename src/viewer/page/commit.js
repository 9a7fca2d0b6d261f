// A snapshot's own facts: who, when and why, its tags, its amendments and what it did to the schema.

import { CHANGE_TYPES, KINDS, report, snapshotById } from "./data.js";
import { byId, el, fill, listOf } from "./dom.js";
import { signNode } from "./fields.js";
import { formatCount, formatTime, plural, sentenceCase } from "./format.js";
import { chosenSnapshots } from "./state.js";
import { IN_FULL, IN_TOOLTIP, valueNode } from "./values.js";

/** @import { Amendment, Counts, SchemaEvent, Snapshot, Value } from "./data.js" */

/** The Schema part lists the rest. */
const LISTED_EVENTS = 8;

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

/** @param {Counts} counts */
export function countsNode(counts) {
  const parts = CHANGE_TYPES.map((type) => {
    const { count } = KINDS[type];
    return el("span", "badge", signNode(type), `${formatCount(counts[count])} ${count}`);
  });
  return listOf("span", "counts", parts);
}

/** @param {Snapshot} snapshot */
export function snapshotSummary(snapshot) {
  const title = el("span", "titled", el("b", "", `Snapshot ${snapshot.id}`), ...tagNodes(snapshot));
  return el("div", "stack", title, messageNode(snapshot), bylineNode(snapshot), countsNode(snapshot));
}

/**
 * @param {Value} before
 * @param {Value} after
 */
function fromTo(before, after) {
  const side = (/** @type {Value} */ text) => valueNode(text, IN_FULL);
  return el("span", "", el("bdi", "", side(before)), el("span", "arrow", "→"), el("bdi", "", side(after)));
}

/** @param {Amendment} amendment */
function amendmentNode({ field, old, new: now, by, at, reason }) {
  const about = [by && `by ${by}`, formatTime(at), reason].filter(Boolean).join(" · ");
  return el("div", "", el("b", "", field), " ", fromTo(old, now), " ", el("span", "muted", about));
}

/** @param {SchemaEvent} event */
function eventNode({ change, column, old, new: now }) {
  const detail = old !== null && now !== null && old !== now ? fromTo(old, now) : (old ?? now);
  return el("div", "", sentenceCase(change), " ", column && el("b", "", column), " ", el("span", "muted", detail));
}

/** Shows the chosen snapshot, if exactly one is chosen. */
export function drawCommit() {
  const [first, last] = chosenSnapshots() ?? [NaN, NaN];
  const snapshot = first === last ? snapshotById.get(first) : undefined;
  const card = byId("commit");
  card.hidden = !snapshot;
  if (!snapshot) return;
  const events = report.schema.filter((event) => event.snapshot === snapshot.id);
  const more = events.length - LISTED_EVENTS;
  /** @type {[string, import("./dom.js").Child[]][]} */
  const facts = [
    ["Extra info", snapshot.extra === null ? [] : [el("code", "", valueNode(snapshot.extra, IN_FULL))]],
    ["Schema", [...events.slice(0, LISTED_EVENTS).map(eventNode), more > 0 && `and ${plural(more, "more event")}`]],
    ["Amendments", snapshot.amendments.map(amendmentNode)],
  ];
  const terms = facts.flatMap(([name, lines]) => (lines[0] ? [el("dt", "", name), listOf("dd", "", lines)] : []));
  const title = el("h2", "titled", el("span", "number", String(snapshot.id)), messageNode(snapshot, IN_FULL));
  fill(
    card,
    el("div", "spread", el("div", "titled", title, ...tagNodes(snapshot)), countsNode(snapshot)),
    bylineNode(snapshot),
    terms.length > 0 && listOf("dl", "facts", terms),
  );
}

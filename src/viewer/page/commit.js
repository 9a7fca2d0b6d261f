// A snapshot's own facts: who, when and why, its tags, its amendments and what it did to the schema.

import { eventSides } from "./codebook.js";
import { CHANGE_TYPES, hasSeveralTables, KINDS, report, snapshotById, sumCounts, tables } from "./data.js";
import { button, byId, el, fill, listOf } from "./dom.js";
import { bylineNode, messageNode, signNode, tagNodes } from "./fields.js";
import { chosenTable } from "./filters.js";
import { formatCount, formatTime, plural, sentenceCase } from "./format.js";
import { readSnapshots } from "./range.js";
import { refine, state } from "./state.js";
import { IN_FULL, valueNode } from "./values.js";

/** @import { Amendment, Counts, SchemaEvent, Snapshot, Value } from "./data.js" */

/** The Schema part lists the rest. */
const LISTED_EVENTS = 8;

/** @param {Counts} counts */
export function countsNode(counts) {
  const parts = CHANGE_TYPES.map((type) => {
    const { count } = KINDS[type];
    return el("span", "badge", signNode(type), `${formatCount(counts[count])} ${count}`);
  });
  return listOf("span", "counts", parts);
}

/**
 * @param {Snapshot} snapshot
 * @param {Counts} counts
 */
export function snapshotSummary(snapshot, counts) {
  const title = el("span", "titled", el("b", "", `Snapshot ${snapshot.id}`), ...tagNodes(snapshot));
  return el("div", "stack", title, messageNode(snapshot), bylineNode(snapshot), countsNode(counts));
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
function eventNode(event) {
  const [{ table, change, column }, [old, now]] = [event, eventSides(event)];
  // With one side only, a label that was cleared would read as one that was set.
  const isPair = change.endsWith("_changed") || (old !== null && now !== null && old !== now);
  const detail = isPair ? fromTo(old, now) : (old ?? now);
  const subject = column && el("b", "", hasSeveralTables && `${tables[table].name}.`, column);
  return el("div", "", sentenceCase(change), " ", subject, " ", el("span", "muted", detail));
}

/** Shows the chosen snapshot, if exactly one is chosen. */
export function drawCommit() {
  const [first, last] = readSnapshots(state.snapshot) ?? [NaN, NaN];
  const table = chosenTable();
  const snapshot = first === last ? (table?.commits.get(first) ?? snapshotById.get(first)) : undefined;
  const card = byId("commit");
  card.hidden = !snapshot;
  if (!snapshot) return;
  const events = report.schema.filter((event) => event.snapshot === first && (!table || tables[event.table] === table));
  const more = events.length - LISTED_EVENTS;
  /** @type {[string, import("./dom.js").Child[]][]} */
  const facts = [
    ["Extra info", snapshot.extra === null ? [] : [el("code", "", valueNode(snapshot.extra, IN_FULL))]],
    ["Schema", [...events.slice(0, LISTED_EVENTS).map(eventNode), more > 0 && `and ${plural(more, "more event")}`]],
    ["Amendments", snapshot.amendments.map(amendmentNode)],
  ];
  const terms = facts.flatMap(([name, lines]) => (lines[0] ? [el("dt", "", name), listOf("dd", "", lines)] : []));
  const title = el("h2", "titled", el("span", "number", String(snapshot.id)), messageNode(snapshot, IN_FULL));
  const name = snapshot.tags[0] ?? String(snapshot.id);
  const onward = button("link", () => refine({ after: name, snapshot: "" }), `After ${name}`);
  const upTo = button("link", () => refine({ after: "", snapshot: `-${snapshot.id}` }), `Up to ${name}`);
  fill(
    card,
    el(
      "div",
      "spread",
      el("div", "titled", title, ...tagNodes(snapshot)),
      countsNode(sumCounts((table ? [table] : tables).flatMap((each) => each.commits.get(first) ?? []))),
    ),
    el("div", "spread", bylineNode(snapshot), el("span", "counts", upTo, onward)),
    terms.length > 0 && listOf("dl", "facts", terms),
  );
}

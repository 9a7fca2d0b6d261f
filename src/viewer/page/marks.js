// The marks on the timeline: tags, seals, erasures and the rest of the log.

import { report, snapshotOfEntry } from "./data.js";
import { button, el, listOf, withAttributes } from "./dom.js";
import { formatTime, plural, sentenceCase } from "./format.js";
import { landing } from "./sidebar.js";
import { ANY_TIME, NO_FILTERS, refine, state } from "./state.js";
import { withTooltip } from "./tooltip.js";

/** @import { LogEntry } from "./data.js" */

/** The sidebar has the rest of the tags, and the Log part the rest of the entries. */
const TAGS_ON_A_SLOT = 2;
const ENTRIES_IN_A_TOOLTIP = 5;

/** A tag's own mark tells that it was set. */
const placedEntries = report.log
  .filter(({ action }) => action !== "tag_set")
  .map((logged) => ({ logged, at: snapshotOfEntry(logged) }));

/** @param {LogEntry} logged */
function entryNode({ action, subject, snapshot, by, time, reason }) {
  const what = action === "sealed" ? `Sealed through snapshot ${snapshot}` : `${sentenceCase(action)}: ${subject}`;
  return el(
    "div",
    "",
    el("b", "", what),
    el("div", "muted", [by, formatTime(time), reason].filter(Boolean).join(" · ")),
  );
}

/**
 * A dense chart shows only the letter.
 * @param {string} kind
 * @param {string} text
 * @param {() => void} onClick
 */
function markButton(kind, text, onClick) {
  const letter = withAttributes(el("span", "letter", kind[0].toUpperCase()), { "aria-hidden": true });
  return button(`mark ${kind}`, onClick, letter, el("bdi", "", text));
}

/**
 * The marks of the snapshots from `first` up to, and without, `next`.
 * @param {number} first
 * @param {number} next
 */
export function markButtons(first, next) {
  const tags = report.tags.filter(([, id]) => id >= first && id < next).slice(-TAGS_ON_A_SLOT);
  const ofTags = tags.map(([name, id]) => {
    const choose = () => refine(state.after === name ? { after: "" } : landing({ ...ANY_TIME, after: name }));
    const mark = withAttributes(markButton("tag", name, choose), { "aria-label": `After ${name}` });
    return withTooltip(mark, () => el("div", "", el("b", "", name), ` is snapshot ${id}. Show what came after it.`));
  });
  const here = placedEntries.filter(({ at }) => at >= first && at < next).map(({ logged }) => logged);
  const ofLog = ["sealed", "erased", "log"].flatMap((kind) => {
    const own = here.filter(({ action }) => (action === "sealed" || action === "erased" ? action : "log") === kind);
    if (own.length === 0) return [];
    const mark = markButton(kind, kind, () => refine({ ...NO_FILTERS, part: "log" }));
    withAttributes(mark, { "aria-label": `${sentenceCase(kind)}: ${plural(own.length, "entry")}` });
    return withTooltip(mark, () => listOf("div", "stack", own.slice(-ENTRIES_IN_A_TOOLTIP).map(entryNode)));
  });
  return [...ofTags, ...ofLog];
}

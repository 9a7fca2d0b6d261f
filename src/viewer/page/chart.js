// The timeline: rows inserted, updated and deleted by snapshot. A click keeps a slot, and a drag or Shift a range.

import { countsNode, snapshotSummary } from "./commit.js";
import { CHANGE_TYPES, commits, KINDS, rowsIn, snapshots, sumCounts, totals } from "./data.js";
import { byId, el, fill, listOf, withAttributes } from "./dom.js";
import { oneTabStop } from "./focus.js";
import { shortCount } from "./format.js";
import { markButtons } from "./marks.js";
import { timeFilter } from "./range.js";
import { countsBy, select } from "./selection.js";
import { landing } from "./sidebar.js";
import { ANY_TIME, refine, state } from "./state.js";
import { withTooltip } from "./tooltip.js";

/** @import { Counts } from "./data.js" */

/** More snapshots than this share slots. */
const MAX_SLOTS = 60;
/** Up to this many slots have room for their numbers. */
const ROOMY_SLOTS = 14;
const AXIS_LABELS = 12;

const SLOT_SIZE = Math.ceil(snapshots.length / MAX_SLOTS);
const slots = Array.from({ length: Math.ceil(snapshots.length / SLOT_SIZE) || 0 }, (_, i) => {
  const members = snapshots.slice(i * SLOT_SIZE, (i + 1) * SLOT_SIZE);
  return { first: members[0].id, last: members[members.length - 1].id, members };
});
const withRows = new Set(commits.filter((commit) => rowsIn(commit) > 0).map(({ id }) => id));
const markChartStop = oneTabStop(byId("chart"));

/** The slot that was clicked last, from which Shift extends. @type {number | undefined} */
let anchorSlot;
/** The slot on which a drag began. @type {number | undefined} */
let dragStart;

/**
 * @param {number} one
 * @param {number} other
 */
function chooseSlots(one, other) {
  const [first, last] = [slots[Math.min(one, other)].first, slots[Math.max(one, other)].last];
  const snapshot = first === last ? `${first}` : `${first}-${last}`;
  anchorSlot = one;
  refine(state.snapshot === snapshot ? { snapshot: "" } : landing({ ...ANY_TIME, snapshot }));
}

/** Which slots the filters on time leave something of, if there are such filters. */
function pressedSlots() {
  const [isInTime, isSet] = [timeFilter(state), state.snapshot || state.after || state.from || state.to];
  return slots.map(({ members }) => Boolean(isSet) && members.some(isInTime));
}

/** @param {boolean[]} pressed */
function pressSlots(pressed) {
  byId("chart").classList.toggle("filtered", pressed.includes(true));
  for (const [i, element] of byId("chart").querySelectorAll(".slot").entries())
    element.ariaPressed = String(pressed[i]);
}

/**
 * @param {HTMLElement} element
 * @param {number} index
 */
function listenToSlot(element, index) {
  element.addEventListener("click", ({ shiftKey }) => {
    const pressed = pressedSlots();
    const start = anchorSlot !== undefined && pressed[anchorSlot] ? anchorSlot : pressed.indexOf(true);
    chooseSlots(shiftKey && start >= 0 ? start : index, index);
  });
  element.addEventListener("mousedown", (event) => {
    if (event.button === 0) dragStart = index;
  });
  element.addEventListener("mouseenter", () => {
    const start = dragStart;
    if (start !== undefined) pressSlots(slots.map((_, i) => (i - start) * (i - index) <= 0));
  });
}

/** @param {MouseEvent} event */
function endDrag({ clientX }) {
  if (dragStart === undefined) return;
  // By where the pointer is, so that a drag may end above or beyond the bars.
  const passed = [...byId("chart").querySelectorAll(".slot")].filter(
    (slot) => slot.getBoundingClientRect().left <= clientX,
  );
  const [start, end] = [dragStart, Math.max(0, passed.length - 1)];
  dragStart = undefined;
  if (start === end) pressSlots(pressedSlots());
  else chooseSlots(start, end);
}

/**
 * @param {number} index
 * @param {Counts} counts
 * @param {number} tallest
 */
function slotNode(index, counts, tallest) {
  const { first, last, members } = slots[index];
  const bars = CHANGE_TYPES.map((type) => {
    const count = counts[KINDS[type].count];
    // An update's sign would read as "about".
    const amount = (type === "update" ? "" : KINDS[type].sign) + shortCount(count);
    const bar = count > 0 && el("span", `bar ${type}`, el("span", "amount", amount));
    // On a linear scale a first load would flatten every later edit.
    if (bar) bar.style.height = `${(100 * Math.log1p(count)) / Math.log1p(tallest)}%`;
    return bar;
  });
  const name = first === last ? `Snapshot ${first}` : `Snapshots ${first} to ${last}`;
  const isLabelled = slots.length <= ROOMY_SLOTS || index % Math.ceil(slots.length / AXIS_LABELS) === 0;
  const drawn = [
    listOf(
      "span",
      "bars",
      bars.some(Boolean)
        ? bars
        : [el("span", "amount", members.some(({ id }) => withRows.has(id)) ? "no match" : "no rows")],
    ),
    el("span", "tick", isLabelled && String(first)),
  ].map((part) => withAttributes(part, { "aria-hidden": true }));
  const amounts = CHANGE_TYPES.map((type) => `${counts[KINDS[type].count]} ${KINDS[type].count}`);
  const element = el("button", "slot", ...drawn, el("span", "spoken", `${name}: ${amounts.join(", ")}`));
  withAttributes(element, { type: "button", id: `slot-${index}` });
  listenToSlot(element, index);
  withTooltip(element, () =>
    first === last ? snapshotSummary(members[0], counts) : el("div", "stack", el("b", "", name), countsNode(counts)),
  );
  const marks = markButtons(first, slots[index + 1]?.first ?? Infinity);
  return el(
    "div",
    "station",
    element,
    listOf(
      "div",
      "marks",
      marks.map((mark, i) => withAttributes(mark, { id: `mark-${index}-${i}` })),
    ),
  );
}

/** The bars follow every filter but those on time. */
export function drawChart() {
  const countsOf = countsBy(select(ANY_TIME).total, ({ id }) => id);
  const counts = slots.map(({ members }) => sumCounts(members.map(({ id }) => countsOf(id))));
  const tallest = Math.max(...counts.flatMap(({ inserted, updated, deleted }) => [inserted, updated, deleted]));
  const legend = CHANGE_TYPES.map((type) => el("span", "badge", el("span", `swatch ${type}`), KINDS[type].name));
  const title = el(
    "h2",
    "",
    "Rows by snapshot",
    el("span", "muted", "log scale"),
    el("span", "muted hint", "drag for a range"),
  );
  byId("chart").hidden = rowsIn(totals) === 0;
  fill(
    byId("chart"),
    el("div", "spread", title, listOf("span", "counts", legend)),
    listOf(
      "div",
      slots.length <= ROOMY_SLOTS ? "slots" : "slots dense",
      counts.map((own, i) => slotNode(i, own, tallest)),
    ),
  );
}

export function markChart() {
  pressSlots(pressedSlots());
  markChartStop();
}

addEventListener("mouseup", endDrag);

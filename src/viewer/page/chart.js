// Rows inserted, updated and deleted by snapshot. A click on a slot keeps only its snapshots.

import { countsNode, snapshotSummary } from "./commit.js";
import { CHANGE_TYPES, KINDS, report, sumCounts } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { shortCount } from "./format.js";
import { currentPart, hasItemsIn } from "./parts.js";
import { chosenSnapshots, state, update } from "./state.js";
import { withTooltip } from "./tooltip.js";

/** @import { Counts, Snapshot } from "./data.js" */
/** @typedef {{first: number, last: number, range: string, snapshots: Snapshot[], counts: Counts}} Slot */

/** More snapshots than this share slots. */
const MAX_SLOTS = 60;
/** Up to this many slots have room for their numbers. */
const ROOMY_SLOTS = 14;
const AXIS_LABELS = 12;

/** @returns {Slot[]} */
function makeSlots() {
  const size = Math.ceil(report.snapshots.length / MAX_SLOTS);
  return Array.from({ length: Math.ceil(report.snapshots.length / size) || 0 }, (_, i) => {
    const snapshots = report.snapshots.slice(i * size, (i + 1) * size);
    const [first, last] = [snapshots[0].id, snapshots[snapshots.length - 1].id];
    return {
      first,
      last,
      range: first === last ? `${first}` : `${first}-${last}`,
      snapshots,
      counts: sumCounts(snapshots),
    };
  });
}

const slots = makeSlots();

/** @param {Slot} slot */
function chooseSlot({ range, snapshots }) {
  if (state.snapshot === range) return update({ part: currentPart(), snapshot: "" });
  const part = hasItemsIn(currentPart(), snapshots) ? currentPart() : "all";
  update({ part, snapshot: range, row: "", column: part === "cells" ? state.column : "" });
}

/**
 * @param {Slot} slot
 * @param {number} tallest
 * @param {boolean} labelled
 */
function slotButton(slot, tallest, labelled) {
  const { first, last, snapshots, counts } = slot;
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
  const tag = snapshots.flatMap(({ tags }) => tags)[0];
  const element = button(
    "slot",
    () => chooseSlot(slot),
    listOf("span", "bars", bars.some(Boolean) ? bars : [el("span", "amount", "no rows")]),
    el("span", "tick", labelled && String(first), tag && el("span", "tag", tag)),
  );
  const amounts = CHANGE_TYPES.map((type) => `${counts[KINDS[type].count]} ${KINDS[type].count}`);
  withAttributes(element, { "aria-label": `${name}: ${amounts.join(", ")}` });
  return withTooltip(element, () =>
    first === last ? snapshotSummary(snapshots[0]) : el("div", "stack", el("b", "", name), countsNode(counts)),
  );
}

export function buildChart() {
  const tallest = Math.max(...slots.flatMap(({ counts }) => [counts.inserted, counts.updated, counts.deleted]));
  const roomy = slots.length <= ROOMY_SLOTS;
  const labelEvery = roomy ? 1 : Math.ceil(slots.length / AXIS_LABELS);
  const buttons = slots.map((slot, i) => slotButton(slot, tallest, i % labelEvery === 0));
  const legend = CHANGE_TYPES.map((type) => el("span", "badge", el("span", `swatch ${type}`), KINDS[type].name));
  const title = el("h2", "", "Rows by snapshot", el("span", "muted", "log scale"));
  byId("chart").hidden = !(tallest > 0);
  fill(
    byId("chart"),
    el("div", "spread", title, listOf("span", "counts", legend)),
    listOf("div", roomy ? "slots" : "slots dense", buttons),
  );
}

export function markChart() {
  const [first, last] = chosenSnapshots() ?? [NaN, NaN];
  byId("chart").classList.toggle("filtered", first >= 0);
  byId("chart")
    .querySelectorAll(".slot")
    .forEach((element, i) => {
      withAttributes(element, { "aria-pressed": slots[i].first <= last && slots[i].last >= first });
    });
}

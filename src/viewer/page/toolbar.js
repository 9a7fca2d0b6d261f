// Above the sheet: its title and tally, a chip for each filter, its switches, and where else there are matches.

import { KINDS } from "./data.js";
import { button, byId, el, fill, listOf, withAttributes } from "./dom.js";
import { keyNames } from "./filters.js";
import { formatCount, formatShare, plural, sentenceCase } from "./format.js";
import { changesIn, currentPart, holdsChanges, shareOfPart } from "./parts.js";
import { snapshotsText } from "./range.js";
import { FILTERS, NO_FILTERS, refine, state, update } from "./state.js";

/** @import { Sheet } from "./sheet.js" */
/** @import { Filter, State } from "./state.js" */

/** @type {Record<string, {name: string, field: keyof State, choices: string[]}>} */
const SWITCHES = {
  side: { name: "Values", field: "side", choices: ["old", "new", "both"] },
  columns: { name: "Columns", field: "columns", choices: ["changed", "all"] },
  schema: { name: "Show", field: "part", choices: ["schema", "columns"] },
};

/** @param {[string, string]} setting */
function switchNode([id, chosen]) {
  const { name, field, choices } = SWITCHES[id];
  const buttons = choices.map((choice) => {
    const text = choice === "schema" ? "Events" : sentenceCase(choice);
    const element = button("", () => update({ [field]: choice }), text);
    return withAttributes(element, { id: `${id}-${choice}`, "aria-pressed": choice === chosen });
  });
  const group = withAttributes(listOf("span", "switch", buttons), { role: "group", "aria-label": name });
  return el("span", "titled", el("span", "muted", name), group);
}

/** @param {Filter} name */
function chipText(name) {
  if (name === "snapshot") return snapshotsText(state.snapshot);
  if (name === "key") return `${state.in || (keyNames.length > 0 ? "Key" : "Rowid")} ${state.key}`;
  return `${sentenceCase(name)} ${state[name]}`;
}

/** @param {Sheet<unknown>} sheet */
function chipNodes({ ignores = [] }) {
  const active = FILTERS.filter((name) => state[name] && name !== "search" && name !== "in");
  const chips = active.map((name) => {
    const note = ignores.includes(name) && el("i", "", "(not used here)");
    const cross = withAttributes(el("span", "cross", "✕"), { "aria-hidden": true });
    const remove = () => refine(name === "key" ? { key: "", in: "" } : { [name]: "" });
    return withAttributes(button("chip", remove, el("bdi", "", chipText(name)), note, cross), {
      title: "Remove this filter",
    });
  });
  return [...chips, active.length > 1 && button("link", () => refine(NO_FILTERS), "Clear all")];
}

/**
 * @param {Sheet<unknown>} sheet
 * @param {number} found
 */
function tallyText({ items, noun, total = items.length, unsure }, found) {
  const search = state.search.trim();
  if (total > items.length) return `${formatCount(items.length)} of ${plural(total, noun)} on this page`;
  return `${plural(found, noun)}${search && ` matching “${search}”`}${unsure ? " on this page, which is cut" : ""}`;
}

/**
 * Buttons to the other parts that have what was looked for.
 * @param {number} found
 */
function elsewhereNodes(found) {
  const [part, search] = [currentPart(), state.search.trim()];
  if (found > 0 && !((search || state.key) && holdsChanges(part) && part !== "all")) return [];
  const rowParts = Object.values(KINDS).map(({ count }) => count);
  const others = [...rowParts, ...(found === 0 && search ? ["schema", "snapshots", "log"] : [])];
  const links = others.flatMap((other) => {
    const share = shareOfPart(other);
    if (other === part || share.total === 0 || (found > 0 && part === "cells" && other === "updated")) return [];
    return button("link", () => refine({ part: other }), `${formatShare(share)} in ${sentenceCase(other)}`);
  });
  const unfiltered = { ...NO_FILTERS, search };
  const hidden = search && found === 0 && links.length === 0 ? changesIn("all", unfiltered).held : 0;
  if (hidden === 0) return links;
  return [button("link", () => refine({ ...unfiltered, part: "all" }), `${formatCount(hidden)} without the filters`)];
}

/**
 * @param {Sheet<unknown>} sheet
 * @param {number} found
 */
export function drawToolbar(sheet, found) {
  fill(byId("part"), sheet.title);
  fill(byId("tally"), tallyText(sheet, found));
  fill(byId("chips"), ...chipNodes(sheet));
  fill(byId("switches"), ...Object.entries(sheet.switches ?? {}).map(switchNode));
  const links = elsewhereNodes(found);
  byId("elsewhere").hidden = links.length === 0;
  fill(
    byId("elsewhere"),
    links.length > 0 && el("span", "muted", found > 0 ? "Also" : "There are matches elsewhere:"),
    ...links,
  );
}

// A control for each filter.

import { CHANGE_TYPES, hasSeveralTables, KINDS, tables } from "./data.js";
import { byId, el, fill, listOf, withAttributes } from "./dom.js";
import { authorNames, chosenTable, columnNames, keyNames } from "./filters.js";
import { narrowScreen } from "./panel.js";
import { readTime } from "./range.js";
import { refine, state } from "./state.js";

/** @import { Filter } from "./state.js" */

/** @type {Map<Filter, HTMLInputElement | HTMLSelectElement>} */
const filterControls = new Map();

/**
 * @param {Filter} name
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement} control
 */
function labelled(name, label, control) {
  control.id = `filter-${name}`;
  control.addEventListener("change", () => {
    // A part of one kind would hide some of what these two ask for.
    const part =
      (name === "key" || name === "kind") && ["inserted", "updated", "deleted"].includes(state.part)
        ? { part: "all" }
        : {};
    refine({ [name]: control instanceof HTMLInputElement ? control.value.trim() : control.value, ...part });
  });
  filterControls.set(name, control);
  return el("label", "", el("span", "muted", label), control);
}

/**
 * @param {string[]} values
 * @param {(value: string) => string} text
 */
function choiceNodes(values, text = (value) => value) {
  return [new Option("Any", ""), ...values.map((value) => new Option(text(value), value))];
}

/** @param {Record<string, string>} attributes */
function inputNode(attributes) {
  return withAttributes(el("input"), { autocomplete: "off", ...attributes });
}

export function buildFilterBar() {
  const menu = (/** @type {string[]} */ values) => listOf("select", "", choiceNodes(values));
  const kinds = choiceNodes(CHANGE_TYPES, (type) => KINDS[/** @type {keyof typeof KINDS} */ (type)].name);
  fill(
    byId("controls"),
    hasSeveralTables && labelled("table", "Table", menu(tables.map(({ name }) => name ?? ""))),
    labelled("author", "Author", menu(authorNames)),
    labelled("key", keyNames.length > 0 ? "Key" : "Rowid", inputNode({ placeholder: "Any" })),
    keyNames.length > 1 && labelled("in", "Key column", menu(keyNames)),
    labelled("column", "Column", el("select")),
    labelled("kind", "Change", listOf("select", "", kinds)),
    labelled("snapshot", "Snapshots", inputNode({ placeholder: "4-9, or a tag" })),
    labelled("from", "From (UTC)", inputNode({ type: "date" })),
    labelled("to", "To (UTC)", inputNode({ type: "date" })),
  );
  const fold = () => byId("filters").toggleAttribute("open", !narrowScreen.matches);
  narrowScreen.addEventListener("change", fold);
  fold();
}

/** @param {boolean} isOtherTable */
export function markFilterBar(isOtherTable) {
  if (isOtherTable) {
    const own = hasSeveralTables ? chosenTable()?.columns.map(({ name }) => name) : undefined;
    const menu = byId("filter-column");
    fill(menu);
    for (const choice of choiceNodes(own ?? columnNames)) menu.append(choice);
  }
  for (const [name, control] of filterControls) {
    const value = control.type === "date" ? (readTime(state[name]) ?? "").slice(0, 10) : state[name];
    // Setting a date that is being typed would start it over.
    if (control.value !== value) control.value = value;
    control.classList.toggle("set", Boolean(value));
  }
}

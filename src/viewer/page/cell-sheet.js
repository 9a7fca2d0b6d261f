// The sheet of changed cells.

import { cellNode, cellText, cellTooltip, changeCard, columnOf, valuesOf } from "./change.js";
import { linkTo, sumCounts, tables } from "./data.js";
import { asideField, columnField, exportedFields, framedFields } from "./fields.js";
import { chosenTable } from "./filters.js";
import { lakeSheet, mixedFields, withNamedKey } from "./mixed-sheets.js";
import { select } from "./selection.js";
import { state, update } from "./state.js";

/** @import { Cell } from "./change.js" */
/** @import { Field, Sheet } from "./sheet.js" */

/**
 * @param {"old" | "new"} side
 * @returns {Field<Cell>}
 */
function sideField(side) {
  return {
    id: `${side}_value`,
    name: side === "old" ? "Old" : "New",
    kind: "text",
    extraWidth: 12,
    value: (cell) => valuesOf(cell)[side === "old" ? 0 : 1],
    kindOf: (cell) => columnOf(cell).kind,
    text: (cell) => cellText(cell, side),
    render: (cell, room) => cellNode(cell, side, room),
    tooltip: cellTooltip,
  };
}

/** @returns {Sheet<Cell>} */
export function cellsSheet() {
  const [{ changes, cellsOf, total, unsure }, table] = [select(), chosenTable()];
  /** @type {Cell[]} */
  const items = [];
  for (const change of changes) for (const position of cellsOf(change)) items.push({ change, position });
  const changeOf = (/** @type {Cell} */ cell) => cell.change;
  const label = asideField("column_label", "Label", (/** @type {Cell} */ cell) => columnOf(cell).label);
  const hasLabels = (table ? [table] : tables).some(({ columns }) => columns.some((each) => each.label !== null));
  /** @type {Field<Cell>[]} */
  const own = [
    { id: "column_name", name: "Column", kind: "text", value: (cell) => columnOf(cell).name },
    sideField("old"),
    sideField("new"),
    ...(hasLabels ? [label] : []),
  ];
  const keyed = [...(table?.keys.map((position) => columnField(table, position, changeOf, "new")) ?? []), ...own];
  const about = { title: state.column ? `Changed cells of ${state.column}` : "Changed cells", noun: "cell" };
  return {
    ...about,
    items,
    fields: table ? framedFields(table, changeOf, keyed) : mixedFields(changeOf, own),
    total: sumCounts(total.values()).cells,
    unsure,
    searched: true,
    open: (cell) => update({ row: linkTo(cell.change) }),
    row: (cell) => linkTo(cell.change),
    card: ({ change, position }) => changeCard(change, [position]),
    exported: (cells) =>
      table ? { ...about, items: cells, fields: exportedFields(changeOf, keyed) } : lakeSheet(cells),
    printed: (cells) => ({ ...about, items: cells, fields: withNamedKey(mixedFields(changeOf, own), changeOf) }),
  };
}

// A sheet as a scrolling grid. Only the rows and columns in view exist as elements.

import { el, listOf, withAttributes } from "./dom.js";
import { fieldClasses, fieldNode, fieldText } from "./sheet.js";
import { state, update } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { IN_TOOLTIP } from "./values.js";
import { fieldSpans, fittedWidths } from "./widths.js";
import { searchWords } from "./words.js";

/** @import { Field, Sheet } from "./sheet.js" */
/** @typedef {{row: number, column: number, left: number, top: number}} Place */

/** As `.row` in grid.css. */
const ROW_HEIGHT = 34;
const SPARE_ROWS = 4;
const SPARE_WIDTH = 300;
/** Browsers cap an element's height. A longer grid scrolls by more than a pixel for each pixel of its bar. */
const MAX_HEIGHT = 8000000;
const HEADER_ROW = -1;
/** What pinned fields must leave for the others. */
const UNPINNED_WIDTH = 220;

/** @template Item */
export class Grid {
  /** @type {Map<number, HTMLElement>} */
  rows = new Map();
  /** @type {number[]} */
  widths = [];
  /** Where each field starts, and then where the last ends. */
  lefts = [0];
  /** The positions of the fields that are drawn. @type {number[]} */
  drawn = [];
  /** How far from its edge each pinned field sticks. @type {Map<number, number>} */
  pins = new Map();
  /** The keyboard's place. */
  active = { row: 0, column: 0 };
  usingKeyboard = false;
  /** @type {Element | null} */
  hovered = null;
  head = el("div", "head");
  body = el("div", "body");
  element = el("div", "grid", this.head, this.body);

  /**
   * @param {Sheet<Item>} sheet
   * @param {Item[]} items
   */
  constructor(sheet, items) {
    this.sheet = sheet;
    this.items = items;
    this.words = searchWords(state.search);
    this.spans = fieldSpans(sheet);
    this.height = Math.min(items.length * ROW_HEIGHT, MAX_HEIGHT);
    this.body.style.height = `${this.height}px`;
    for (const part of [this.head, this.body]) part.setAttribute("role", "rowgroup");
    this.element.classList.toggle("opens", Boolean(sheet.open));
    this.element.tabIndex = 0;
    withAttributes(this.element, {
      role: "grid",
      "aria-label": sheet.title,
      "aria-rowcount": items.length + 1,
      "aria-colcount": sheet.fields.length,
      "aria-describedby": "tooltip",
    });
    this.listen();
  }

  listen() {
    const { element } = this;
    element.addEventListener("scroll", () => {
      this.draw();
      if (this.usingKeyboard) this.showActive();
      else hideTooltip();
    });
    element.addEventListener("mousemove", (event) => {
      const cell = cellAt(event);
      if (cell !== this.hovered) this.explain(cell);
      this.hovered = cell;
    });
    element.addEventListener("mouseleave", () => {
      this.hovered = null;
      hideTooltip();
    });
    element.addEventListener("click", (event) => {
      const cell = cellAt(event) ?? /** @type {Element} */ (event.target).closest(".body .row")?.lastElementChild;
      // A click that ends a selection of text was for copying it.
      if (!cell || getSelection()?.isCollapsed === false) return;
      this.active = placeOf(cell);
      this.usingKeyboard = false;
      this.choose();
    });
    element.addEventListener("keydown", (event) => this.onKey(event));
    element.addEventListener("focus", () => {
      this.usingKeyboard = element.matches(":focus-visible");
      if (this.usingKeyboard) this.showActive();
    });
    element.addEventListener("blur", () => {
      this.usingKeyboard = false;
      hideTooltip();
    });
  }

  /** The height that rows have. */
  get room() {
    return this.element.clientHeight - this.head.offsetHeight;
  }

  /** Pixels of rows for each pixel of scrolling. */
  get stretch() {
    const full = this.items.length * ROW_HEIGHT;
    return full > this.height ? (full - this.room) / (this.height - this.room) : 1;
  }

  /** The keyboard's place and the scroll bars'. @returns {Place} */
  get place() {
    return { ...this.active, left: this.element.scrollLeft, top: this.element.scrollTop };
  }

  set place({ row, column, left, top }) {
    this.active = { row: Math.min(row, this.items.length - 1), column: Math.min(column, this.widths.length - 1) };
    this.element.scrollTo(left, top);
    this.draw();
  }

  fit() {
    const { clientWidth } = this.element;
    let edge = 0;
    this.widths = fittedWidths(this.spans, clientWidth);
    this.lefts = [0];
    for (const width of this.widths) {
      edge += width;
      this.lefts.push(edge);
    }
    for (const part of [this.head, this.body]) part.style.width = `${edge}px`;
    this.element.classList.toggle("overflows", edge > clientWidth);
  }

  /** Pins who and why at the right and the key at the left, as far as they leave the other fields room. */
  pin() {
    const { fields } = this.sheet;
    const at = (/** @type {string} */ edge) => [...fields.keys()].filter((column) => fields[column].pinned === edge);
    const [left, right] = [at("left"), at("right").reverse()];
    const used = { left: 0, right: 0 };
    this.pins.clear();
    for (const column of [...left.slice(0, 1), ...right, ...left.slice(1)]) {
      const edge = fields[column].pinned ?? "left";
      if (used.left + used.right + this.widths[column] > this.element.clientWidth - UNPINNED_WIDTH) continue;
      this.pins.set(column, used[edge]);
      used[edge] += this.widths[column];
    }
  }

  /**
   * How much of an edge the pinned fields may cover while this column is in view.
   * @param {number} column
   * @param {string} edge
   */
  covered(column, edge) {
    const covers = (/** @type {number} */ pin) =>
      this.sheet.fields[pin].pinned === edge && (edge === "left" ? pin < column : pin > column);
    return [...this.pins.keys()].filter(covers).reduce((sum, pin) => sum + this.widths[pin], 0);
  }

  /** Draws afresh, as after a change of size. */
  layOut() {
    this.fit();
    this.pin();
    this.drawn = [];
    this.draw();
    if (this.usingKeyboard) this.showActive();
  }

  draw() {
    const { scrollLeft, scrollTop, clientWidth } = this.element;
    // In steps, so that scrolling sideways seldom redraws.
    const start = (Math.floor(scrollLeft / SPARE_WIDTH) - 1) * SPARE_WIDTH;
    const end = start + clientWidth + 3 * SPARE_WIDTH;
    const columns = [...this.widths.keys()].filter(
      (column) => this.pins.has(column) || (this.lefts[column + 1] > start && this.lefts[column] < end),
    );
    if (String(columns) !== String(this.drawn)) {
      this.drawn = columns;
      this.rows.clear();
      this.body.replaceChildren();
      this.head.replaceChildren(this.rowElement(HEADER_ROW));
    }
    const top = scrollTop * this.stretch;
    const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - SPARE_ROWS);
    const last = Math.min(this.items.length - 1, Math.ceil((top + this.room) / ROW_HEIGHT) + SPARE_ROWS);
    for (const [row, element] of this.rows) {
      if (row >= first && row <= last) continue;
      element.remove();
      this.rows.delete(row);
    }
    for (let row = last; row >= first; row--) {
      if (this.rows.has(row)) continue;
      const element = this.rowElement(row);
      this.body.insertBefore(element, this.rows.get(row + 1) ?? null);
      this.rows.set(row, element);
    }
    // Rows keep their place, and so their painting, unless the grid is stretched.
    for (const [row, element] of this.rows) element.style.top = `${row * ROW_HEIGHT - top + scrollTop}px`;
  }

  /** @param {number} row */
  rowElement(row) {
    let edge = 0;
    /** @type {HTMLElement | undefined} */
    let previous;
    const cells = this.drawn.map((column) => {
      const field = this.sheet.fields[column];
      const cell = row === HEADER_ROW ? headerCell(field) : this.bodyCell(field, this.items[row]);
      cell.id = `cell_${row}_${column}`;
      cell.ariaColIndex = String(column + 1);
      cell.style.width = `${this.widths[column]}px`;
      // A margin stands for the cells that are not drawn. On the left of a cell, it would keep that from sticking right.
      const gap = this.lefts[column] > edge && `${this.lefts[column] - edge}px`;
      if (gap && previous && field.pinned === "right") previous.style.marginRight = gap;
      else if (gap) cell.style.marginLeft = gap;
      previous = cell;
      edge = this.lefts[column + 1];
      if (field.pinned && this.pins.has(column)) {
        cell.classList.add("pinned", field.pinned);
        cell.style[field.pinned] = `${this.pins.get(column)}px`;
      }
      return cell;
    });
    const element = withAttributes(listOf("div", "row", cells), { role: "row", "aria-rowindex": row + 2 });
    if (row !== HEADER_ROW) this.markOpen(element, row);
    return element;
  }

  /**
   * @param {Field<Item>} field
   * @param {Item} item
   */
  bodyCell(field, item) {
    const content = fieldNode(field, item);
    const cell = el("div", fieldClasses(field, item), field.wrapsAt ? el("span", "wraps", content) : content);
    cell.setAttribute("role", "gridcell");
    if (!field.unsearched && this.words.some((word) => word.test(fieldText(field, item)))) cell.classList.add("found");
    return cell;
  }

  /**
   * @param {HTMLElement} element
   * @param {number} row
   */
  markOpen(element, row) {
    element.classList.toggle("open", this.sheet.row?.(this.items[row]) === state.row);
  }

  /** Marks the row whose history is open. */
  markOpenRows() {
    for (const [row, element] of this.rows) this.markOpen(element, row);
  }

  /**
   * Shows both values of a changed cell, a header's label and type, or the rest of a value that is cut short.
   * @param {Element | null} cell
   */
  explain(cell) {
    if (!cell) return hideTooltip();
    const { row, column } = placeOf(cell);
    const field = this.sheet.fields[column];
    if (row === HEADER_ROW) return showTooltip(cell, headerTooltip(field));
    const item = this.items[row];
    const lines = cell.querySelector(".wraps");
    const isShort = lines ? lines.scrollHeight > lines.clientHeight : cell.scrollWidth > cell.clientWidth;
    const rest = isShort ? fieldNode(field, item, IN_TOOLTIP) : null;
    showTooltip(cell, field.tooltip?.(item) ?? rest);
  }

  showActive() {
    const id = `cell_${this.active.row}_${this.active.column}`;
    const cell = document.getElementById(id);
    this.element.querySelector(".active")?.classList.remove("active");
    cell?.classList.add("active");
    if (cell) this.element.setAttribute("aria-activedescendant", id);
    else this.element.removeAttribute("aria-activedescendant");
    this.explain(cell);
  }

  /** Sorts by the active header, or opens the active row. */
  choose() {
    const { row, column } = this.active;
    if (row !== HEADER_ROW) return this.sheet.open?.(this.items[row], this.sheet.fields[column]);
    const { id } = this.sheet.fields[column];
    update({ sort: state.sort === id ? `-${id}` : state.sort === `-${id}` ? "" : id });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.max(1, Math.floor(this.room / ROW_HEIGHT) - 1);
    const far = event.ctrlKey || event.metaKey;
    /** @type {Record<string, number[]>} */
    const moves = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-page, 0],
      PageDown: [page, 0],
      Home: far ? [-this.active.row, 0] : [0, -Infinity],
      End: far ? [Infinity, 0] : [0, Infinity],
    };
    const move = moves[event.key];
    if (event.altKey || !(move || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    this.usingKeyboard = true;
    if (move) this.moveTo(this.active.row + move[0], this.active.column + move[1]);
    else this.choose();
  }

  /**
   * @param {number} toRow
   * @param {number} toColumn
   */
  moveTo(toRow, toColumn) {
    const row = clamp(toRow, HEADER_ROW, this.items.length - 1);
    const column = clamp(toColumn, 0, this.widths.length - 1);
    const { element, stretch, lefts } = this;
    this.active = { row, column };
    if (row !== HEADER_ROW) {
      const top = clamp(element.scrollTop * stretch, (row + 1) * ROW_HEIGHT - this.room, row * ROW_HEIGHT);
      element.scrollTop = top / stretch;
    }
    // A pinned field comes into view by itself, but those beside it would not.
    const least = lefts[column + 1] - element.clientWidth + this.covered(column, "right");
    element.scrollLeft = clamp(element.scrollLeft, least, lefts[column] - this.covered(column, "left"));
    this.draw();
    this.showActive();
  }
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {Event} event */
function cellAt(event) {
  return /** @type {Element} */ (event.target).closest(".cell");
}

/** @param {Element} cell */
function placeOf(cell) {
  const [, row, column] = cell.id.split("_").map(Number);
  return { row, column };
}

/**
 * @template Item
 * @param {Field<Item>} field
 */
export function headerContent({ name, badge, label }) {
  const title = el("span", "name", el("span", "", name), badge && el("span", "remark", badge));
  return [title, label && el("span", "label", label)];
}

/**
 * @template Item
 * @param {Field<Item>} field
 */
function headerCell(field) {
  const sort = state.sort === field.id ? "ascending" : state.sort === `-${field.id}` ? "descending" : "none";
  const cell = el("div", fieldClasses(field), ...headerContent(field));
  return withAttributes(cell, { role: "columnheader", "aria-sort": sort });
}

/**
 * @template Item
 * @param {Field<Item>} field
 */
function headerTooltip({ name, label, type }) {
  if (!type && !label) return null;
  return el("div", "", el("b", "", name), label && el("div", "", label), type && el("div", "muted", type));
}

// How wide each field of a grid should be, judged from a sample of its items.

import { fieldText } from "./sheet.js";

const SAMPLED_CELLS = 20000;
const CELL_PADDING = 22;
const SORT_ARROW = 8;
const MAX_LABEL_WIDTH = 116;
const MAX_NAME_WIDTH = 240;
const MAX_VALUE_WIDTH = 400;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
const FONT_FAMILY = getComputedStyle(document.body).fontFamily;

/**
 * @param {string} text
 * @param {string} font
 */
function textWidth(text, font) {
  ruler.font = `${font} ${FONT_FAMILY}`;
  // The grid's digits are all as wide as a zero.
  return ruler.measureText(text.slice(0, 100).replace(/\d/g, "0")).width * 1.04;
}

/** @typedef {{least: number, most: number}} Span They differ for a field that may wrap. */

/**
 * @template Item
 * @param {import("./sheet.js").Sheet<Item>} sheet
 * @returns {Span[]}
 */
export function fieldSpans({ fields, items }) {
  const step = Math.ceil((items.length * fields.length) / SAMPLED_CELLS) || 1;
  const sample = items.filter((_, i) => i % step === 0 || i === items.length - 1);
  return fields.map((field) => {
    const texts = [...new Set(sample.map((item) => fieldText(field, item)))];
    const longest = texts.sort((a, b) => b.length - a.length).slice(0, 5);
    const widest = Math.max(0, ...longest.map((text) => textWidth(text, "13px"))) + (field.extraWidth ?? 0);
    const name = textWidth(`${field.name}  ${field.badge ?? ""}`, "600 12px") + (field.badge ? 10 : 0) + SORT_ARROW;
    const label = Math.min(textWidth(field.label ?? "", "11px"), MAX_LABEL_WIDTH);
    const upTo = (/** @type {number} */ limit) =>
      Math.ceil(Math.max(Math.min(widest, limit), Math.min(name, MAX_NAME_WIDTH), label) + CELL_PADDING);
    return { least: upTo(field.wrapsAt ?? MAX_VALUE_WIDTH), most: upTo(field.wrapsAt ? Infinity : MAX_VALUE_WIDTH) };
  });
}

/**
 * Shares spare room among the fields that would wrap.
 * @param {Span[]} spans
 * @param {number} room
 */
export function fittedWidths(spans, room) {
  const widths = spans.map(({ least }) => least);
  const lack = (/** @type {number} */ column) => spans[column].most - spans[column].least;
  const wanting = [...spans.keys()].filter(lack).sort((a, b) => lack(a) - lack(b));
  let spare = Math.max(0, room - widths.reduce((sum, width) => sum + width, 0));
  for (const [i, column] of wanting.entries()) {
    const share = Math.min(lack(column), Math.floor(spare / (wanting.length - i)));
    widths[column] += share;
    spare -= share;
  }
  return widths;
}

// How wide each field of a grid should be, judged from a sample of its items.

import { fieldText } from "./sheet.js";

const SAMPLED_CELLS = 20000;
const CELL_PADDING = 22;
const SORT_ARROW = 8;
const MAX_LABEL_WIDTH = 116;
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

/**
 * @template Item
 * @param {import("./sheet.js").Sheet<Item>} sheet
 */
export function fieldWidths({ fields, items }) {
  const step = Math.ceil((items.length * fields.length) / SAMPLED_CELLS) || 1;
  const sample = items.filter((_, i) => i % step === 0 || i === items.length - 1);
  return fields.map((field) => {
    const texts = [...new Set(sample.map((item) => fieldText(field, item)))];
    const longest = texts.sort((a, b) => b.length - a.length).slice(0, 5);
    const value = Math.max(0, ...longest.map((text) => textWidth(text, "13px"))) + (field.extraWidth ?? 0);
    const name = textWidth(`${field.name}  ${field.badge ?? ""}`, "600 12px") + (field.badge ? 10 : 0) + SORT_ARROW;
    const label = Math.min(textWidth(field.label ?? "", "11px"), MAX_LABEL_WIDTH);
    return Math.ceil(Math.min(Math.max(value, name, label), MAX_VALUE_WIDTH) + CELL_PADDING);
  });
}

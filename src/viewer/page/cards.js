// A sheet on a narrow screen: a card for each item, which reads whole with no scrolling sideways.

import { button, el, listOf } from "./dom.js";
import { formatCount } from "./format.js";
import { fieldNode, fieldText } from "./sheet.js";
import { IN_TOOLTIP } from "./values.js";

/** @import { Field, Sheet } from "./sheet.js" */

const CARDS_AT_A_TIME = 50;

/**
 * @template Item
 * @param {Field<Item>[]} fields
 * @param {Item} item
 */
export function fieldsCard(fields, item) {
  const lines = fields
    .filter((field) => fieldText(field, item))
    .flatMap((field) => [el("span", "muted", field.name), el("span", "", fieldNode(field, item, IN_TOOLTIP))]);
  return listOf("span", "facts", lines);
}

/**
 * @template Item
 * @param {Sheet<Item>} sheet
 * @param {Item[]} items
 */
export function cardList(sheet, items) {
  const card = (/** @type {Item} */ item) => {
    const content = sheet.card?.(item) ?? fieldsCard(sheet.fields, item);
    return el("li", "", sheet.open ? button("item", () => sheet.open?.(item), content) : el("div", "item", content));
  };
  const list = el("ol");
  const showMore = () => {
    const added = items.slice(list.children.length, list.children.length + CARDS_AT_A_TIME).map(card);
    list.append(...added);
    more.textContent = `Show more of the other ${formatCount(items.length - list.children.length)}`;
    if (document.activeElement === more) added[0].querySelector("button")?.focus();
    more.hidden = list.children.length === items.length;
  };
  const more = button("item link", showMore);
  showMore();
  const element = el("div", "cards", list, more);
  element.tabIndex = -1;
  return element;
}

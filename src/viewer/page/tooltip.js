// The one tooltip, for the pointer and the keyboard alike.

import { byId, fill } from "./dom.js";

const tooltip = byId("tooltip");
const TOOLTIP_GAP = 6;

/**
 * @param {Element} anchor
 * @param {Node | string | null | undefined} content Nothing hides the tooltip.
 */
export function showTooltip(anchor, content) {
  tooltip.hidden = !content;
  if (!content) return;
  fill(tooltip, content);
  tooltip.style.left = "0";
  const box = anchor.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const below = box.bottom + TOOLTIP_GAP;
  const top = below + height < innerHeight ? below : box.top - height - TOOLTIP_GAP;
  tooltip.style.left = `${Math.max(TOOLTIP_GAP, Math.min(box.left, innerWidth - width - TOOLTIP_GAP))}px`;
  tooltip.style.top = `${Math.max(TOOLTIP_GAP, top)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @template {HTMLElement} E
 * @param {E} element
 * @param {() => Node} content
 */
export function withTooltip(element, content) {
  element.addEventListener("mouseenter", () => showTooltip(element, content()));
  element.addEventListener("focus", () => element.matches(":focus-visible") && showTooltip(element, content()));
  element.addEventListener("mouseleave", hideTooltip);
  element.addEventListener("blur", hideTooltip);
  return element;
}

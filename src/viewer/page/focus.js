// Keeps the keyboard's way through the page short, and its place through a redraw.

/** @type {Record<string, number>} */
const FOCUS_STEPS = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1, Home: -Infinity, End: Infinity };

/** The grid, or whatever stands in its place. */
export function focusSheet() {
  /** @type {HTMLElement | null} */ (document.querySelector("#sheet > *"))?.focus();
}

/**
 * Makes a container's controls one stop for Tab, among which the arrows move.
 * @param {HTMLElement} container
 * @returns {() => void} To be called after each redraw of the container.
 */
export function oneTabStop(container) {
  const controls = () => /** @type {HTMLElement[]} */ ([...container.querySelectorAll("button, summary")]);
  const isShown = (/** @type {HTMLElement} */ control) => control.checkVisibility();
  let lastId = "";
  const mark = () => {
    const all = controls();
    const preferred = [
      all.find(({ id }) => id === lastId),
      all.find(({ ariaCurrent }) => ariaCurrent === "true"),
      ...all,
    ];
    const stop = preferred.find((control) => control && isShown(control));
    for (const control of all) control.tabIndex = control === stop ? 0 : -1;
  };
  container.addEventListener("focusin", ({ target }) => {
    lastId = /** @type {HTMLElement} */ (target).id;
    mark();
  });
  container.addEventListener("keydown", (event) => {
    if (!(event.key in FOCUS_STEPS) || event.altKey) return;
    event.preventDefault();
    const shown = controls().filter(isShown);
    const next = shown.indexOf(/** @type {HTMLElement} */ (event.target)) + FOCUS_STEPS[event.key];
    shown[Math.min(Math.max(next, 0), shown.length - 1)].focus();
  });
  addEventListener("resize", mark);
  return mark;
}

/**
 * If the redraw takes away the element that has the focus, its successor gets it, or else the sheet.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const before = document.activeElement;
  redraw();
  const now = document.activeElement;
  if (!before || before === document.body || (now !== document.body && now?.checkVisibility())) return;
  const successor = before.id ? document.getElementById(before.id) : null;
  if (successor?.checkVisibility()) successor.focus({ preventScroll: true });
  else focusSheet();
}

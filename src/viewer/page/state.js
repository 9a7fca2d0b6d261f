// The view, kept in the URL's fragment so that a link or a reload shows the same thing.

/**
 * Every field is text, and empty means the default.
 * @typedef {{part: string, snapshot: string, column: string, side: string, columns: string, search: string,
 *   sort: string, row: string, theme: string}} State
 */

/** @type {State} */
export const state = {
  part: "",
  snapshot: "",
  column: "",
  side: "",
  columns: "",
  search: "",
  sort: "",
  row: "",
  theme: "",
};
const STATE_FIELDS = /** @type {(keyof State)[]} */ (Object.keys(state));

let redraw = () => {};

/** @param {() => void} draw Called now, and after every change of view. */
export function watchState(draw) {
  const read = () => {
    const fragment = new URLSearchParams(location.hash.slice(1));
    for (const field of STATE_FIELDS) state[field] = fragment.get(field) ?? "";
    draw();
  };
  redraw = draw;
  addEventListener("hashchange", read);
  read();
}

/** @param {Partial<State>} change */
export function update(change) {
  Object.assign(state, change);
  const fragment = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  const url = `${location.href.split("#")[0]}#${fragment}`;
  try {
    // Moving to another part is a step for the Back button. Typing and sorting are not.
    if ("part" in change) history.pushState(null, "", url);
    else history.replaceState(null, "", url);
  } catch {
    // A notebook's sandboxed frame has no URL of its own to keep the view in.
  }
  redraw();
}

/**
 * Opens a part afresh.
 * @param {Partial<State>} target
 */
export function go(target) {
  update({ snapshot: "", column: "", sort: "", row: "", search: "", ...target });
}

/**
 * The first and last snapshot chosen, from `3` or `3-9`.
 * @returns {[number, number] | null}
 */
export function chosenSnapshots() {
  const match = /^(\d+)(?:-(\d+))?$/.exec(state.snapshot);
  return match ? [Number(match[1]), Number(match[2] ?? match[1])] : null;
}

/** @returns {(snapshot: number) => boolean} */
export function snapshotFilter() {
  const [first, last] = chosenSnapshots() ?? [-Infinity, Infinity];
  return (snapshot) => snapshot >= first && snapshot <= last;
}

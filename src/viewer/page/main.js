// Starts the page, and redraws what a change of view touches.

import { buildChart, markChart } from "./chart.js";
import { drawCommit } from "./commit.js";
import { byId } from "./dom.js";
import { buildHeading } from "./heading.js";
import { drawPanel, markPanel, startPanel } from "./panel.js";
import { drawRowHistory } from "./row-history.js";
import { buildSidebar, markSidebar } from "./sidebar.js";
import { state, update, watchState } from "./state.js";
import { hideTooltip } from "./tooltip.js";

/** @import { State } from "./state.js" */

const SEARCH_DELAY = 120;
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Partial<State>} */
let drawnState = {};
let searchTimer = 0;

function drawView() {
  const moved = (/** @type {(keyof State)[]} */ ...fields) => fields.some((name) => drawnState[name] !== state[name]);
  hideTooltip();
  document.documentElement.dataset.theme = state.theme;
  if (moved("search")) searchBox.value = state.search;
  if (moved("snapshot")) drawCommit();
  if (moved("row")) drawRowHistory();
  markSidebar();
  markChart();
  if (moved("part", "snapshot", "column", "search")) drawPanel(false);
  else if (moved("side", "columns", "sort")) drawPanel(true);
  else markPanel();
  drawnState = { ...state };
}

searchBox.addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => update({ search: searchBox.value }), SEARCH_DELAY);
});

byId("theme").addEventListener("click", () => {
  const isDark = state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  update({ theme: isDark ? "light" : "dark" });
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  } else if (event.key === "Escape") {
    if (byId("history").contains(document.activeElement)) document.getElementById("grid")?.focus();
    update({ row: "" });
  }
});

buildHeading();
buildSidebar();
buildChart();
watchState(drawView);
startPanel();

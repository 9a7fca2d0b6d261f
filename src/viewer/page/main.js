// Starts the page, and redraws what a change of view touches.

import { buildBanners, drawLinkProblems } from "./banners.js";
import { drawChart, markChart } from "./chart.js";
import { drawCommit } from "./commit.js";
import { byId } from "./dom.js";
import { buildFilterBar, markFilterBar } from "./filter-bar.js";
import { focusSheet, keepingFocus } from "./focus.js";
import { buildHeading } from "./heading.js";
import { drawPanel, markPanel, narrowScreen, startPanel } from "./panel.js";
import { drawRowHistory } from "./row-history.js";
import { drawSidebar, markSidebar } from "./sidebar.js";
import { ANY_TIME, FILTERS, state, update, watchState } from "./state.js";
import { hideTooltip } from "./tooltip.js";

/** @import { State } from "./state.js" */

const SEARCH_DELAY = 120;
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Partial<State>} */
let drawnState = {};
let searchTimer = 0;
/** What had the focus before a row's history covered it. @type {Element | null} */
let coveredFocus = null;

/** On a narrow screen the history covers the page, which must then be out of the keyboard's reach. */
function coverPage() {
  const covers = narrowScreen.matches && !byId("history").hidden;
  if (covers === byId("top").inert) return;
  if (covers) coveredFocus = document.activeElement;
  for (const id of ["top", "sidebar", "main"]) byId(id).inert = covers;
  const next = covers ? byId("history") : coveredFocus;
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

function drawView() {
  const moved = (/** @type {(keyof State)[]} */ ...fields) => fields.some((name) => drawnState[name] !== state[name]);
  hideTooltip();
  document.documentElement.dataset.theme = state.theme;
  if (moved("search") && searchBox.value !== state.search) searchBox.value = state.search;
  drawLinkProblems();
  markFilterBar(moved("table"));
  if (moved(...FILTERS.filter((name) => !(name in ANY_TIME)))) drawChart();
  if (moved(...FILTERS)) {
    drawCommit();
    drawSidebar();
  }
  if (moved("row")) drawRowHistory();
  markSidebar();
  markChart();
  if (moved("part", "side", "columns", "sort", ...FILTERS)) drawPanel();
  else markPanel();
  coverPage();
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

byId("skip").addEventListener("click", focusSheet);
narrowScreen.addEventListener("change", coverPage);

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    searchBox.focus();
  } else if (event.key === "Enter" && event.target === searchBox) {
    update({ search: searchBox.value });
    focusSheet();
    event.preventDefault();
  } else if (event.key === "Escape" && state.row) {
    update({ row: "" });
  }
});

buildHeading();
buildBanners();
buildFilterBar();
watchState(() => keepingFocus(drawView));
startPanel();

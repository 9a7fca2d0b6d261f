// What a reader must know before trusting the page.

import { changes, commits, hasSeveralTables, isCut, report, rowsIn, tables, totals } from "./data.js";
import { byId, el, fill, listOf, withAttributes } from "./dom.js";
import { linkProblems } from "./filters.js";
import { formatCount, plural, sentenceCase } from "./format.js";
import { isPart } from "./parts.js";
import { state } from "./state.js";

/** @import { Finding } from "./data.js" */

/** Findings that put no change in doubt, since they are about commits or about the archive's reach. */
const MILD_FINDINGS = ["missing_author", "missing_message", "amended", "expired_tag", "dropped", "archived"];
/** Likewise where a key pairs the rows, since they are about rowids. */
const MILD_WITH_A_KEY = ["rebuilt", "repeated_rowids", "renumbered_rows", "archived_by_key"];
const LISTED_FINDINGS = 200;
const LISTED_CUTS = 6;

/** @param {Finding} finding */
function isMild({ table, finding }) {
  const isKeyed = table !== null && tables[table].keys.length > 0;
  return MILD_FINDINGS.includes(finding) || (isKeyed && MILD_WITH_A_KEY.includes(finding));
}

function cutBanner() {
  const held = `This page holds ${formatCount(changes.length)} of ${plural(rowsIn(totals), "changed row")}.`;
  const ids = [...new Set(commits.filter(({ leftOut }) => leftOut > 0).map(({ id }) => id))].sort((a, b) => a - b);
  const list = ids.length > LISTED_CUTS ? `between ${ids[0]} and ${ids.at(-1)}` : ids.join(", ");
  const rest = ` The rest are in snapshot${ids.length > 1 ? "s" : ""} ${list}. Raise max_rows or narrow the range for them.`;
  return withAttributes(el("p", "banner warning", el("b", "", held), rest), { id: "cut" });
}

function erasureBanner() {
  const erasures = report.log.filter(({ action }) => action === "erased");
  if (erasures.length === 0) return null;
  const rows = erasures.reduce((sum, { old }) => sum + Number(old), 0);
  const names = [...new Set(erasures.map(({ subject }) => subject))].join(", ");
  const what = el("b", "", `${plural(rows, "row")} of ${names} ${rows === 1 ? "was" : "were"} erased. `);
  const banner = el("p", "banner", what, "No change or count here includes erased rows.");
  return withAttributes(banner, { id: "erased" });
}

/**
 * What was found alike in several tables is one item.
 * @param {Finding[]} findings
 */
function findingItems(findings) {
  /** @type {Map<string, Finding[]>} */
  const alike = new Map();
  for (const found of findings) {
    const text = JSON.stringify({ ...found, table: null });
    alike.set(text, [...(alike.get(text) ?? []), found]);
  }
  return [...alike.values()].map((group) => {
    const { snapshot, finding, detail } = group[0];
    const names = group.flatMap(({ table }) => (hasSeveralTables && table !== null ? tables[table].name : []));
    const where = names.length > 0 && el("span", "muted", ` (${names.join(", ")})`);
    return el("li", "", el("b", "", `${sentenceCase(finding)}, snapshot ${snapshot}: `), detail, where);
  });
}

function findingsBanner() {
  const grave = report.findings.filter((found) => !isMild(found));
  const all = [...grave, ...report.findings.filter(isMild)];
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { finding } of all) counts.set(finding, (counts.get(finding) ?? 0) + 1);
  const kinds = [...counts].map(([finding, count]) => `${finding.replaceAll("_", " ")} (${formatCount(count)})`);
  const summary = el("summary", "", el("b", "", `History check: ${plural(all.length, "finding")}. `), kinds.join(", "));
  const more = all.length - LISTED_FINDINGS;
  const rest = more > 0 && el("li", "", `check_history lists ${formatCount(more)} more.`);
  const list = listOf("ul", "", [...findingItems(all.slice(0, LISTED_FINDINGS)), rest]);
  // It scrolls, so the keyboard must reach it.
  list.tabIndex = 0;
  const banner = el("details", grave.length > 0 ? "banner warning" : "banner", summary, list);
  banner.open = grave.length > 0;
  return withAttributes(banner, { id: "findings" });
}

export function buildBanners() {
  fill(byId("banners"), isCut && cutBanner(), erasureBanner(), report.findings.length > 0 && findingsBanner());
}

export function drawLinkProblems() {
  const problems = linkProblems();
  if (state.part && !isPart(state.part)) problems.push(`It has no part “${state.part}”.`);
  byId("unread").hidden = problems.length === 0;
  fill(
    byId("unread"),
    problems.length > 0 && el("b", "", "This page cannot show what was asked for. "),
    problems.join(" "),
  );
}

// What the page is of, and what a reader must know before trusting it.

import { changes, isCut, keyColumns, report } from "./data.js";
import { byId, el, fill, listOf, withAttributes } from "./dom.js";
import { formatCount, plural, sentenceCase } from "./format.js";

/** @import { Finding } from "./data.js" */

/** Findings that put no change in doubt: they are about commits, or about rowids where a key pairs the rows. */
const MILD_FINDINGS = new Set([
  ...["missing_author", "missing_message", "amended", "expired_tag", "dropped"],
  ...(keyColumns.length > 0 ? ["rebuilt", "repeated_rowids", "renumbered_rows"] : []),
]);
const LISTED_FINDINGS = 200;

function rangeText() {
  const [first, last] = [report.snapshots[0], report.snapshots.at(-1)];
  if (!last) return "No snapshots in range";
  const ids = first === last ? `Snapshot ${first.id}` : `Snapshots ${first.id} to ${last.id}`;
  const days = new Set([first.time, last.time].flatMap((time) => time?.slice(0, 10) ?? []));
  return [ids, [...days].join(" to ")].filter(Boolean).join(" · ");
}

function cutBanner() {
  const held = `This page holds ${formatCount(report.rowsShown)} of ${plural(report.rowsTotal, "feed row")}`;
  const end = changes.length > 0 ? `, and stops in snapshot ${changes[changes.length - 1].snapshot}` : "";
  const rest = " The sidebar and the chart count all of them. For the rest, raise max_rows or narrow the range.";
  return withAttributes(el("p", "banner warning", el("b", "", `${held}${end}.`), rest), { id: "cut" });
}

/** @param {Finding} finding */
function findingItem({ snapshot, finding, detail }) {
  return el("li", "", el("b", "", `${sentenceCase(finding)}, snapshot ${snapshot}: `), detail);
}

function findingsBanner() {
  const grave = report.findings.filter(({ finding }) => !MILD_FINDINGS.has(finding));
  const all = [...grave, ...report.findings.filter(({ finding }) => MILD_FINDINGS.has(finding))];
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { finding } of all) counts.set(finding, (counts.get(finding) ?? 0) + 1);
  const kinds = [...counts].map(([finding, count]) => `${finding.replaceAll("_", " ")} (${formatCount(count)})`);
  const summary = el("summary", "", el("b", "", `History check: ${plural(all.length, "finding")}. `), kinds.join(", "));
  const more = all.length - LISTED_FINDINGS;
  const rest = more > 0 && el("li", "", `check_history lists ${formatCount(more)} more.`);
  const list = listOf("ul", "", [...all.slice(0, LISTED_FINDINGS).map(findingItem), rest]);
  const banner = el("details", grave.length > 0 ? "banner warning" : "banner", summary, list);
  banner.open = grave.length > 0;
  return withAttributes(banner, { id: "findings" });
}

export function buildHeading() {
  const { lake, table, label, options } = report;
  document.title = table === null ? "Table changes" : `Changes to ${table}`;
  fill(
    byId("title"),
    lake !== null && el("span", "lake", lake),
    el("bdi", "", table ?? "Change feed"),
    label && el("bdi", "label", label),
  );
  const chips = options.map(([name, value]) => withAttributes(el("code", "", `${name}: ${value}`), { title: value }));
  fill(byId("scope"), el("span", "", rangeText()), ...chips);
  fill(byId("banners"), isCut && cutBanner(), report.findings.length > 0 && findingsBanner());
}

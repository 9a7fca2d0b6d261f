// What the page was made from, and how far that is sealed.

import { commits, report, snapshots, tables } from "./data.js";
import { byId, el, fill, withAttributes } from "./dom.js";
import { formatCount, formatTime, plural } from "./format.js";

function rangeText() {
  const [first, last] = [snapshots[0], snapshots.at(-1)];
  if (!last) return "No snapshots in range";
  const ids = first === last ? `Snapshot ${first.id}` : `Snapshots ${first.id} to ${last.id}`;
  const days = new Set([first.time, last.time].flatMap((time) => time?.slice(0, 10) ?? []));
  return [ids, [...days].join(" to ")].filter(Boolean).join(" · ");
}

/** Among tables that were sealed at different times, the earliest counts. */
function sealNode() {
  const seals = tables.flatMap(({ sealed }) => sealed ?? []).sort((a, b) => a.snapshot - b.snapshot);
  if (seals.length === 0) return el("span", "remark", "Not sealed");
  const which =
    seals.length < tables.length ? `${formatCount(seals.length)} of ${tables.length} tables sealed` : "Sealed";
  const open = new Set(commits.filter(({ id, table }) => id > (table.sealed?.snapshot ?? -1)).map(({ id }) => id));
  const rest = open.size > 0 ? ` · ${plural(open.size, "commit")} not sealed` : "";
  const node = el("span", "tag sealed", `${which} through snapshot ${seals[0].snapshot}${rest}`);
  return withAttributes(node, { title: `Digest ${seals[0].digest}` });
}

function madeText() {
  const { lake, range, options, version, made } = report;
  const query = options.some(([name]) => name === "query") ? "a query" : "";
  const [first, last] = range ?? [null, -1];
  const reach =
    first === null
      ? `up to snapshot ${last}`
      : first > last
        ? `after snapshot ${last}`
        : `snapshots ${first} to ${last}`;
  const source = [query, lake !== null && `the lake “${lake}”${last < 0 ? "" : `, ${reach},`}`]
    .filter(Boolean)
    .join(" over ");
  const seals = tables.some(({ sealed }) => sealed) ? " Only verify_history checks a seal." : "";
  return `Made from ${source} by lakeledger ${version} on ${formatTime(made)}. Authors are self-declared.${seals}`;
}

export function buildHeading() {
  const { lake, options } = report;
  const only = tables.length === 1 ? tables[0] : undefined;
  const subject = only ? only.name : plural(tables.length, "changed table");
  document.title = subject === null ? "Table changes" : `Changes to ${only ? subject : lake}`;
  fill(
    byId("title"),
    lake !== null && el("span", "lake", lake),
    el("bdi", "", subject ?? "Change feed"),
    only?.label && el("bdi", "label", only.label),
  );
  const chips = options.map(([name, value]) => withAttributes(el("code", "", `${name}: ${value}`), { title: value }));
  const seal = lake !== null && tables.length > 0 && withAttributes(sealNode(), { id: "seal" });
  fill(byId("scope"), el("span", "", rangeText()), seal, ...chips);
  fill(byId("made"), madeText());
}

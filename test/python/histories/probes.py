"""One check a history function. Each raises `Wrong` or `Refused`, or returns when the answer is right."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise

from cli import perform

from . import repeats
from .oracle import compare
from .question import Refused, Wrong
from .table import KEY

RANGE = ("start_snapshot", "end_snapshot")
SHARED = ("key", "columns", "row_filter", "nan_is_null", "strict")
CHANGE_TYPES = ["insert", "update", "delete"]


def commit(state):
    return {
        "snapshot_id": state.snapshot,
        "snapshot_time": state.time,
        "author": state.author,
        "commit_message": state.message,
    }


def key_of(q, row):
    return {"id": row.key} if q.keyed else {}


def image(q, row):
    """A row in the columns of the range's end."""
    return row and {c.name: c.conform(row.values.get(c.uid)) for c in q.rules.columns(q.last)}


def fetched_image(q, values):
    return values and {c.name: c.fetched(values[c.name]) for c in q.rules.columns(q.last)}


def cell_rows(q, change):
    for column, old, new in change.cells:
        yield {
            "rowid": change.row.rowid,
            "column_name": q.last_of(column).name,
            "old_value": old,
            "new_value": new,
            "change_type": change.type,
            **key_of(q, change.row),
        }


def feed(q):
    rows = q.ask("get_table_changes", q.options(*RANGE, *SHARED), timed=False)
    expected = []
    for change in q.all_changes():
        images = {"update_preimage": change.old, "update_postimage": change.new}
        for change_type, row in (images if change.type == "update" else {change.type: change.row}).items():
            head = {"snapshot_id": change.after.snapshot, "rowid": change.row.rowid, "change_type": change_type}
            expected.append(head | image(q, row))
    q.expect(*repeats.balance(q, [row | fetched_image(q, row) for row in rows], expected, repeats.feed_entries))


def paired(q, types=None):
    types = types or q.rng.choice([None, CHANGE_TYPES, q.rng.sample(CHANGE_TYPES, 2), ["delete"]])
    rows = q.ask("table_changes_paired", q.options(*RANGE, *SHARED) + (f", change_types := {types}" if types else ""))
    changes = [change for change in q.all_changes() if change.type in (types or ["update"])]
    expected = [commit(change.after) | cell for change in changes for cell in cell_rows(q, change)]
    q.expect(*repeats.balance(q, rows, expected, repeats.cell_entries if types == CHANGE_TYPES else repeats.no_entries))


def every_cell(q):
    paired(q, CHANGE_TYPES)


def updated_cells(q):
    """Without inserts and deletes, the diff skips the columns that it can prove unchanged."""
    paired(q, ["update"])


def wide(q):
    rows = q.ask("table_changes_wide", q.options(*RANGE, *SHARED))
    for row in rows:
        row |= {side: fetched_image(q, row[side]) for side in ("old_row", "new_row")}
        row["changed_columns"] = sorted(row["changed_columns"]) if row["change_type"] == "update" else None
    expected = [
        {
            **commit(change.after),
            "rowid": change.row.rowid,
            "change_type": change.type,
            "changed_columns": changed_names(q, change) if change.type == "update" else None,
            "old_row": image(q, change.old),
            "new_row": image(q, change.new),
        }
        for change in q.all_changes()
    ]
    q.expect(*repeats.balance(q, rows, expected, repeats.wide_entries))


def changed_names(q, change):
    return sorted(q.last_of(column).name for column, _, _ in change.cells)


def touched(before, after):
    return after.listed and not after.maintenance and (before.columns or after.columns)


def summary(q):
    rows = q.ask("table_changes_summary", q.options(*RANGE, *SHARED))
    reported, expected = {row["snapshot_id"] for row in rows}, []
    for before, after in q.steps():
        changes = [change for change in q.changes(before, after) if q.keeps(change)]
        lost = after.snapshot in q.expired
        after_gap = after.snapshot - 1 in q.expired and after.snapshot in reported and not q.strict
        # Under a filter, a snapshot with nothing to count may be left out.
        idle = q.filter and after.snapshot not in reported and not any(q.schema_events(before, after))
        if changes or after_gap or (touched(before, after) and not lost and not idle):
            counts = Counter(change.type for change in changes)
            names = Counter(name for c in changes if c.type == "update" for name in changed_names(q, c))
            expected.append(
                commit(after)
                | {
                    "rows_inserted": counts["insert"],
                    "rows_updated": counts["update"],
                    "rows_deleted": counts["delete"],
                }
                | {"cells_changed": names.total(), "changed_columns": sorted(names.items())}
            )
    rows = [row | {"changed_columns": sorted(row["changed_columns"].items())} for row in rows]
    q.expect(*repeats.balance_counts(q, rows, expected))
    if not q.expired and not q.only:
        events = Counter(after.snapshot for before, after in q.steps() for _ in q.schema_events(before, after))
        rebuilds = {after.snapshot for before, after in q.steps() if before.table_id != after.table_id}
        for row in rows:
            if row["snapshot_id"] not in rebuilds and row["schema_changes"] != events[row["snapshot_id"]]:
                raise Wrong(f"{q.sql}{row} should count {events[row['snapshot_id']]} schema changes")


def schema(q):
    q.strict = True
    rows = q.ask("table_schema_changes", q.options(*RANGE, "key"))
    expected = []
    for before, after in pairwise(q.states[: q.last.snapshot + 1]):
        existed = any(state.columns for state in q.history.states[: after.snapshot])
        for change, name, old, new in q.schema_events(before, after) if after.snapshot >= q.first else ():
            event = {"change": "rebuilt" if change == "created" and existed else change, "column_name": name}
            expected.append(commit(after) | event | {"old_value": old, "new_value": new})
    births = {after.snapshot for before, after in q.steps() if before.table_id != after.table_id}
    rows = [row for row in rows if row["snapshot_id"] not in births or row["change"] in ("created", "rebuilt")]
    for row in rows:
        if row["change"] in ("created", "rebuilt", "table_renamed", "added", "dropped"):
            row |= {"old_value": None, "new_value": None}
    q.expect(rows, expected)


def diff(q):
    old = q.states[q.rng.choice([version for version in q.versions if version <= q.last.snapshot])]
    # With a key, two surviving states need nothing in between, so expiry is no cause to refuse.
    q.first = (q.last if q.keyed else old).snapshot + 1
    q.start, q.suspects = None, [row for state in (old, q.last) for row in state.rows.values() if row.twin]
    rows = q.ask("diff_table_versions", f", {old.snapshot}" + q.options("new_version", *SHARED), timed=False)

    @cache
    def updates():
        whole = q.ask("diff_table_versions", f", {old.snapshot}" + q.options("new_version", "key"), timed=False)
        return {row["id"] for row in whole if row["change_type"] == "update"}

    def confirmed(change):
        return not q.keyed or change.old.key == change.new.key or change.new.key in updates()

    changes = compare(old, q.last, q.rules, q.rowids_in_doubt, confirmed)
    expected = [cell for change in changes if q.keeps(change) for cell in cell_rows(q, change)]
    q.expect(*repeats.balance(q, rows, expected, repeats.cell_entries, {None: (old, q.last)}), ordered=False)


def table_at(q):
    state = q.history.states[q.rng.choice([at for at in q.history.surviving if q.history.states[at].columns])]
    q.first, q.keyed = len(q.states), False  # nothing but that version is needed
    rows = q.ask("table_at", f", {state.snapshot}", may_refuse=False, timed=False)
    if rows and list(rows[0]) != [column.name for column in state.columns]:
        raise Wrong(f"{q.sql}has the columns {list(rows[0])}")
    expected = [{c.name: row.values[c.uid] for c in state.columns} for row in state.rows.values()]
    q.expect([{c.name: c.fetched(row[c.name]) for c in state.columns} for row in rows], expected, ordered=False)


def row_versions(q):
    """The versions that hold at a snapshot are the table then, and no two neighbours are equal."""
    if q.start is None or q.start <= q.oldest:
        q.start, q.first = None, q.oldest + 1
    if not q.keyed:
        q.first = q.oldest + 1
    q.rules = replace(q.rules, only=q.rules.only and q.rules.only | {KEY.uid} if q.keyed else q.rules.only)
    options = q.options(*RANGE, "key", "columns", "row_filter", "strict")
    versions = q.ask("table_row_versions", options, timed=False)
    for state in q.states[q.start or 0 : q.last.snapshot + 1]:
        if state.snapshot in q.history.surviving:
            held = [v for v in versions if v["valid_from_snapshot"] <= state.snapshot < (v["valid_to_snapshot"] or 1e9)]
            expected = [image(q, row) for row in state.rows.values() if q.matches(row)]
            q.sql += f"-- as of {state.snapshot}\n"
            q.expect([fetched_image(q, version) for version in held], expected, ordered=False)
    if q.keyed and not q.repeats:
        began = {(v["valid_from_snapshot"], repr(fetched_image(q, v))) for v in versions}
        if any((v["valid_to_snapshot"], repr(fetched_image(q, v))) in began for v in versions):
            raise Wrong(f"{q.sql}two neighbours are equal")
        ended = {(v["valid_to_snapshot"], v["id"]) for v in versions if v["ended_by"] == "delete"}
        deleted = {(c.after.snapshot, c.old.key) for c in q.all_changes() if c.type == "delete"}
        if ended != deleted:
            raise Wrong(f"{q.sql}deleted {ended}, not {deleted}")


def credits_at_end(q):
    """By handle, then by column uid."""
    credits = {handle: {} for handle in q.states[q.oldest].rows}
    parked = {}  # by handle and column uid: the row as it was when the column left
    for before, after in q.steps():
        had, has = ({column.uid for column in state.columns} for state in (before, after))
        old_credits, old_parked = credits, parked
        for handle, row in before.rows.items():
            old_parked[handle] = old_parked.get(handle, {}) | dict.fromkeys(had - has, row)
        origins, edits = {handle: handle for handle in after.rows}, {}
        for change in q.changes(before, after):
            if change.new:
                origins[change.new.handle] = change.old and change.old.handle
                edits[change.new.handle] = {column.uid for column, _, _ in change.cells} if change.old else has
        credits, parked = {}, {}
        for handle, row in after.rows.items():
            parked[handle] = left = old_parked.get(origins[handle], {})
            # Across an absence rows are paired as in a net diff, which a new key and a new rowid together defeat.
            paired = {uid for uid, was in left.items() if was.identity == row.identity or was.key == row.key}
            as_before = {uid for uid in (has - had) & paired if q.rules.same(left[uid].values[uid], row.values[uid])}
            credited = (edits.get(handle, set()) | (has - had)) - as_before
            credits[handle] = old_credits.get(origins[handle], {}) | dict.fromkeys(credited, commit(after))
    return credits


def blame(q):
    q.start, q.first = None, q.oldest + 1
    doubts = set()  # keys that have repeated since they last came
    for state in q.states[q.oldest : q.last.snapshot + 1] if q.keyed else ():
        doubts = (doubts & state.rows.keys() if state.snapshot in q.history.surviving else doubts) | state.repeated
    q.suspects = [row for row in q.last.rows.values() if row.key in doubts]
    rows = q.ask("table_blame", q.options("version", *SHARED))
    unknown, credits = dict.fromkeys(commit(q.last)), credits_at_end(q)
    expected = [
        {"rowid": row.rowid, "column_name": column.name, "value": column.text(row.values[column.uid])}
        | credits[handle].get(column.uid, unknown)
        | key_of(q, row)
        for handle, row in q.last.rows.items()
        for column in q.rules.columns(q.last)
        if q.matches(row)
    ]
    sides = ([row | unknown if row.get("id") in doubts else row for row in side] for side in (rows, expected))
    q.expect(*sides, ordered=False)


def traceable(history):
    """Steps to surviving snapshots, except the drop of a table that expiry has since erased from the catalog."""
    known = {history.states[snapshot].table_id for snapshot in history.surviving}
    for before, after in pairwise(history.states):
        if after.snapshot in history.surviving and (after.columns or before.table_id in known):
            yield before, after


def snapshots(q):
    rows = q.ask("list_table_snapshots", "", may_refuse=False)
    q.expect(rows, [commit(after) for _, after in traceable(q.history) if after.listed])


def findings(q, deep=False):
    """Asked with a plain question, whose refusal a finding must explain."""
    history = q.history
    q.strict = True
    rows = q.ask("check_history", ", deep := true" if deep else "", may_refuse=False, timed=False)
    found = {(row["finding"], row["snapshot_id"]) for row in rows}
    kinds = {finding for finding, _ in found}
    steps = [(a, b) for a, b in traceable(history) if b.snapshot > q.oldest and touched(a, b)]
    exact = {("missing_author", after.snapshot) for _, after in steps if after.author is None}
    exact |= {("missing_message", after.snapshot) for _, after in steps if after.message is None}
    births = [
        after.snapshot for before, after in pairwise(history.states) if after.table_id not in (None, before.table_id)
    ]
    problems = {f for f in found if f[0].startswith("missing")} ^ exact
    if not q.expired:
        problems |= {f for f in found if f[0] == "rebuilt"} ^ {("rebuilt", snapshot) for snapshot in births[1:]}
    problems |= {("severity", row["severity"]) for row in rows if row["severity"] not in ("error", "warning", "info")}
    problems |= {f for f in found if f[0] in ("mismatch", "flushed_rows", "late_deletes")}
    lost_start = any(state.listed for state in history.states[: q.oldest]) and history.states[q.oldest].columns
    if (lost_start and "expired_start" not in kinds) or (not q.oldest and "expired_start" in kinds):
        problems.add(("expired_start", q.oldest))
    causes = {
        "expired_gap": q.has_gap,
        "repeated_rowids": history.temporary_rowids,
        "renumbered_rows": history.merged or history.renumbered,
    }
    problems |= {(kind, "without cause") for kind, cause in causes.items() if kind in kinds and not cause}
    rowids = [row.rowid for row in history.states[-1].rows.values()]
    if len(set(rowids)) < len(rowids) and not kinds & {"repeated_rowids", "renumbered_rows"}:
        problems.add(("repeated_rowids", "not found"))
    if not kinds & {*causes, "archived_by_key"} and not q.meets_repeat:
        try:
            q.ask("table_changes_summary", q.options("key"))
        except Refused as refusal:
            problems.add((str(refusal), "refused without a finding"))
    if problems:
        raise Wrong(f"{q.sql}found {sorted(found, key=str)}\nwrong about {sorted(problems, key=str)}")


def deep_findings(q):
    findings(q, deep=True)


def findings_by_stored_key(q):
    """Storing the key makes a commit that the record lacks, so no question may follow this one."""
    store = f"CALL set_table_key('{q.history.name}', ['id'])"
    q.sql += f"{store};\n"
    perform(q.con, store)
    rows = q.ask("check_history", ", deep := true", may_refuse=False, timed=False)
    found = {row["snapshot_id"] for row in rows if row["finding"] == "repeated_key"}
    repeating = {state.snapshot for state in q.states if state.repeated}
    began = {after.snapshot for before, after in pairwise(q.states) if after.repeated - before.repeated}
    if any(row["finding"] == "mismatch" for row in rows) or found - repeating or (began - found and not q.expired):
        raise Wrong(f"{q.sql}found {[(r['finding'], r['snapshot_id']) for r in rows]}, and keys repeat from {began}")


OPTIONED = [feed, paired, wide, summary, schema, diff, blame, table_at, row_versions]

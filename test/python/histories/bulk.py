"""A history of more cells than a result is held in memory for. Plain tables keep its states, and SQL compares them."""

import duckdb

from cli import perform

from .question import Wrong

EVERY = 250  # one seed in so many
ROWS = 135_000  # of four columns: over 500,000 cells
COLUMNS = ["id", "a", "b", "c"]
CELLS = ", ".join(f"['{name}', o.{name}::VARCHAR, n.{name}::VARCHAR]" for name in COLUMNS)
PAIRS = """
    SELECT {snapshot}::BIGINT AS snapshot_id,
        struct_pack(o.id, o.a, o.b, o.c) AS o, struct_pack(n.id, n.a, n.b, n.c) AS n, [{cells}] AS cells,
        CASE WHEN o.id IS NULL THEN 'insert' WHEN n.id IS NULL THEN 'delete' ELSE 'update' END AS change_type
    FROM memory.s{before} o FULL JOIN memory.s{snapshot} n ON o.id = n.id
    WHERE (o.id, o.a, o.b, o.c) IS DISTINCT FROM (n.id, n.a, n.b, n.c)
"""
CHANGED = "(SELECT *, unnest(cells) AS cell FROM {pairs}) WHERE cell[2] IS DISTINCT FROM cell[3]"
IMAGES = """(
    SELECT snapshot_id, replace(change_type, 'update', 'update_preimage') AS kind, unnest(o)
    FROM {pairs} WHERE o.id IS NOT NULL
    UNION ALL
    SELECT snapshot_id, replace(change_type, 'update', 'update_postimage'), unnest(n)
    FROM {pairs} WHERE n.id IS NOT NULL
)"""
CELL = "change_type, column_name, old_value, new_value"
# The call, what is taken from its rows, and the same from the states.
QUESTIONS = [
    ("get_table_changes('t'{key})", "snapshot_id, change_type, id, a, b, c", "snapshot_id, kind, id, a, b, c", IMAGES),
    (
        "table_changes_paired('t', change_types := ['insert', 'update', 'delete']{key})",
        f"snapshot_id, {CELL}",
        "snapshot_id, change_type, cell[1], cell[2], cell[3]",
        CHANGED,
    ),
    (
        "table_changes_wide('t'{key})",
        "snapshot_id, change_type, old_row.id, old_row.a, old_row.b, new_row.id, new_row.a, new_row.b",
        "snapshot_id, change_type, o.id, o.a, o.b, n.id, n.a, n.b",
        "{pairs}",
    ),
    ("diff_table_versions('t', 1{key})", CELL, "change_type, cell[1], cell[2], cell[3]", CHANGED.format(pairs="{net}")),
]


def rows(first, count):
    values = "i::INTEGER AS id, (i % 1000)::INTEGER AS a, nullif('v' || i % 97, 'v0') AS b, i / 4 AS c"
    return f"SELECT {values} FROM range({first}, {first + count}) r(i)"


def script(rng, keyed):
    """Each update changes every row that it writes. One is large, so that both sides of a batch are."""
    steps = [
        "UPDATE t SET a = a + 1" + rng.choice(["", ", b = nullif(b, 'v1')"]) + " WHERE id % 50 > 0",
        rng.choice(
            [
                f"DELETE FROM t WHERE id % {rng.choice([2, 1000])} = 1",
                f"INSERT INTO t {rows(ROWS, rng.choice([5, 20_000]))}",
                "UPDATE t SET c = c + 1 WHERE id % 20000 = 7",
                *["CREATE OR REPLACE TABLE t AS SELECT * REPLACE (a + id % 2 AS a) FROM t"] * keyed,
            ]
        ),
    ]
    return [f"CREATE TABLE t AS {rows(0, ROWS)}", *rng.sample(steps, 2)]


def check(con, rng, outcome):
    keyed, plain = rng.random() < 0.5, con.cursor()
    statements = script(rng, keyed)
    perform(plain, f"USE memory; CREATE TABLE s0 AS {rows(0, 0)}")
    for snapshot, statement in enumerate(statements, 1):
        perform(con, statement)
        perform(plain, f"{statement}; CREATE TABLE s{snapshot} AS FROM t")
    last = len(statements)
    outcome.played["snapshots"] += last
    pairs = " UNION ALL ".join(PAIRS.format(before=n, snapshot=n + 1, cells=CELLS) for n in range(last))
    sources = {"pairs": f"({pairs})", "net": f"({PAIRS.format(before=1, snapshot=last, cells=CELLS)})"}
    for call, got, want, source in rng.sample(QUESTIONS, 2):
        call = call.format(key=", key := ['id']" if keyed else "")
        asked = f"SELECT count(*), sum(hash({got})) FROM {call}"
        story = ";\n".join([*statements, asked])
        try:
            answer = con.execute(asked).fetchall()
        except duckdb.Error as error:
            raise Wrong(f"{story}\nfailed without cause: {error}") from error
        truth = plain.execute(f"SELECT count(*), sum(hash({want})) FROM {source.format(**sources)}").fetchall()
        if answer != truth:
            raise Wrong(f"{story}\ngave {answer} for {truth}")
        outcome.answers[keyed, "right"] += 1

"""The cell diff's shortcuts, on files of several row groups. The truth is the table, read before and after."""

import random
import re

import duckdb
import pytest

from harness import literal

ROWS = 12_000
NUMBERS = ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UBIGINT", "FLOAT", "DOUBLE", "DECIMAL(9, 2)", "DECIMAL(30, 4)"]
FLAT = [
    *(f"({{n}} % 127)::{kind}" for kind in NUMBERS),
    "{n}::BIGINT",
    "{n} / 7",
    "{n} % 2 = 0",
    "'text ' || {n}",
    "repeat('é', {n} % 40)",
    "encode('bytes ' || {n})",
    "md5({n}::VARCHAR)::UUID",
    "DATE '2020-01-01' + {n}::INTEGER",
    "make_timestamp({n}::BIGINT)",
    "to_days({n}::INTEGER)",
]
NESTED = ["[{n}, 1]", "{{a: {n}, b: 'x'}}"]
# Each gives other encodings: plain, a dictionary of any bit width, long runs.
SPREADS = ["hash(id) % 100000", "hash(id) % 3", "hash(id) % 300", "id // 1000", "7"]
BLANKS = ["false", "false", "id % 3 = 0", "id // 700 % 2 = 0", "id = 5000", "true"]
TOUCHED = ["id % 10 = 0", "id BETWEEN 1900 AND 9000", "hash(id) % 50 = 0", "true"]


def option(con, name, value):
    con.execute(f"CALL lake.set_option('{name}', '{value}')")


def create(con, rng, shapes=FLAT + NESTED):
    """Returns the expression of each column, for a number `n`."""
    option(con, "parquet_row_group_size", 2048)
    columns = {f"x{at}": shape for at, shape in enumerate(rng.sample(shapes, len(shapes)))}
    values = [
        f"if({rng.choice(BLANKS)}, NULL, {shape.format(n=f'({rng.choice(SPREADS)})::INTEGER')}) AS {name}"
        for name, shape in columns.items()
    ]
    con.execute(f"CREATE TABLE t AS SELECT id, {', '.join(values)} FROM range({ROWS}) r(id)")
    return columns


def cells(con):
    rows = con.execute("SELECT COLUMNS(*)::VARCHAR FROM t")
    names = [column[0] for column in rows.description]
    return {(int(row[0]), name): value for row in rows.fetchall() for name, value in zip(names, row, strict=True)}


def edit(con, rng, columns):
    """Writes many rows again, and changes one cell in each of a few columns. Returns the cells that differ."""
    before, touched = cells(con), rng.choice(TOUCHED)
    ids = [row[0] for row in con.execute(f"SELECT id FROM t WHERE {touched} ORDER BY id").fetchall()]
    edits = []
    for name in rng.sample(sorted(columns), 8):
        row = rng.choice([ids[0], ids[-1], rng.choice(ids), rng.choice(ids)])
        value = rng.choice(["NULL", *[columns[name].format(n=rng.randrange(100))] * 2])
        edits.append(f"{name} = if(id = {row}, {value}, {name})")
    con.execute(f"UPDATE t SET {', '.join(edits)} WHERE {touched}")
    return {(*cell, before[cell], value) for cell, value in cells(con).items() if value != before[cell]}


def last_commit(con, options=""):
    (at,) = con.execute("FROM lake.current_snapshot()").fetchone()
    call = f"table_changes_paired('t', start_snapshot := {at}{options})"
    return set(con.execute(f"SELECT rowid, column_name, old_value, new_value FROM {call}").fetchall())


def columns_joined(con, options=""):
    """The columns that the diff of the last commit left DuckDB to read."""
    con.execute("CALL truncate_duckdb_logs(); CALL enable_logging('QueryLog')")
    last_commit(con, options)
    con.execute("CALL disable_logging()")
    ((sql,),) = con.execute("SELECT message FROM duckdb_logs WHERE message LIKE '%relayed(%'").fetchall()
    return set(re.findall(r"'(x\d+)'", sql))


@pytest.mark.parametrize("seed", range(8))
def test_one_changed_cell_among_thousands_written_again_is_found(lake, seed):
    rng = random.Random(seed)
    option(lake, "parquet_compression", ["snappy", "uncompressed", "zstd"][seed % 3])
    columns = create(lake, rng)
    for _ in range(3):
        expected = edit(lake, rng, columns)
        assert expected
        assert last_commit(lake) == expected
        assert last_commit(lake, ", key := ['id']") == expected
        row = rng.choice(sorted(cell[0] for cell in expected))
        far = rng.randrange(ROWS)
        for predicate, rows in [(f"id = {row}", {row}), (f"rowid IN ({row}, {far})", {row, far})]:
            assert last_commit(lake, f", row_filter := '{predicate}'") == {c for c in expected if c[0] in rows}


@pytest.mark.parametrize(("options", "compression"), [("", "snappy"), (", key := ['id']", "snappy"), ("", "zstd")])
def test_only_changed_and_nested_columns_are_joined(lake, options, compression):
    rng = random.Random(0)
    option(lake, "parquet_compression", compression)
    columns = create(lake, rng)
    changed = {cell[1] for cell in edit(lake, rng, columns)}
    assert columns_joined(lake, options) == changed | {name for name, shape in columns.items() if shape in NESTED}


@pytest.mark.parametrize("row", [0, 700, 2047, 2050, 9000])
def test_one_row_is_compared_wherever_it_lies_in_its_page(lake, row):
    option(lake, "parquet_row_group_size", 2048)
    values = "id * 7 AS x0, md5(id::VARCHAR) AS x1, id % 100 AS x2, id / 3 AS x3, 'n' || id AS x4"
    lake.execute(f"CREATE TABLE t AS SELECT id, {values} FROM range({ROWS}) r(id)")
    lake.execute(
        f"UPDATE t SET x3 = if(id = {row}, -1, x3), x4 = if(id = {row}, 'new', x4), x0 = x0 + (id <> {row})::INT"
    )
    options = f", row_filter := 'id = {row}'"
    assert last_commit(lake, options) == {(row, "x3", str(row / 3), "-1.0"), (row, "x4", f"n{row}", "new")}
    assert columns_joined(lake, options) == {"x3", "x4"}


@pytest.mark.parametrize(("name", "value"), [("parquet_compression", "gzip"), ("parquet_version", 2)])
def test_other_encodings_are_left_to_duckdb(lake, name, value):
    rng = random.Random(1)
    option(lake, name, value)
    expected = edit(lake, rng, create(lake, rng))
    assert last_commit(lake) == expected


def test_a_column_that_two_files_hold_in_different_types_is_compared(lake):
    lake.execute("CREATE TABLE t AS SELECT id, 4294967295::UINTEGER AS x FROM range(20) r(id)")
    lake.execute("ALTER TABLE t ALTER x TYPE BIGINT; UPDATE t SET x = if(id = 3, -1, x)")
    assert last_commit(lake) == {(3, "x", "4294967295", "-1")}


def test_a_key_pairs_rows_whose_rowids_differ(lake):
    lake.execute("CREATE TABLE t AS SELECT id, 0 AS x, 0 AS y FROM range(40) r(id)")
    lake.execute("""
        BEGIN; UPDATE t SET x = 1 WHERE id < 20; DELETE FROM t WHERE id >= 20;
        INSERT INTO t SELECT id, 0, (id = 30)::INTEGER FROM range(20, 40) r(id); COMMIT""")
    assert {cell[1:] for cell in last_commit(lake, ", key := ['id']")} == {("x", "0", "1"), ("y", "0", "1")}


@pytest.mark.parametrize("key", ["[]", "['id']"])
def test_a_large_diff_shows_every_cell_of_a_deleted_row(lake, key):
    lake.execute("CREATE TABLE t AS SELECT id, 0 AS x, 5 AS y FROM range(400000) r(id)")
    lake.execute("UPDATE t SET x = 1 WHERE id % 2 = 0")
    counts = f"SELECT change_type, column_name, count(*) FROM diff_table_versions('t', 1, key := {key}) GROUP BY ALL"
    assert lake.execute(counts).fetchall() == [("update", "x", 200000)]
    lake.execute("DELETE FROM t WHERE id < 40 AND id % 2 = 1")
    deleted = [("delete", name, 20) for name in ["id", "x", "y"]]
    assert sorted(lake.execute(counts).fetchall()) == [*deleted, ("update", "x", 200000)]


def test_a_damaged_file_gives_an_error_or_what_duckdb_reads(new_catalog):
    catalog, rng = new_catalog("parquet"), random.Random(0)
    with catalog.connect() as con:
        con.execute("SET enable_external_file_cache = false")
        con.execute("CREATE TABLE t AS SELECT id, nullif(id % 3, 0) AS x, 'n' || id AS y, 0 AS z FROM range(99) r(id)")
        (path,) = catalog.folder.rglob("*.parquet")
        con.execute("UPDATE t SET z = 1 WHERE id % 2 = 0")
        whole, outcomes = path.read_bytes(), set()
        footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
        for _ in range(80):
            damaged, at = bytearray(whole), rng.randrange(4, footer)
            damaged[at] ^= 1 << rng.randrange(8)
            path.write_bytes(damaged)
            try:
                found = {cell[:2] for cell in last_commit(con)}
            except duckdb.Error as error:
                assert "internal error" not in str(error), at
                outcomes.add("error")
                continue
            try:
                # Whole rows are never narrowed.
                read = "SELECT rowid, unnest(changed_columns) FROM table_changes_wide('t', start_snapshot := 2)"
                assert found == set(con.execute(read).fetchall()), at
                outcomes.add("read")
            except duckdb.Error:
                assert found == {(row, "z") for row in range(0, 99, 2)}, at
        assert outcomes == {"error", "read"}


BLAMED_EDITS = [
    "UPDATE t SET c{a} = c{a} + 1, c{b} = NULL WHERE id % {n} = 0",
    "UPDATE t SET c{a} = c{a}, note = note || '{n}' WHERE id % {n} = 1",
    "UPDATE t SET id = id + 100000 * {turn} WHERE id % 1000 = {n}",
    "DELETE FROM t WHERE id % 100 = {n}",
    "INSERT INTO t (id, c{a}) SELECT -100 * {turn} - n, n FROM range({n}) r(n)",
    """ALTER TABLE t ADD "it's {turn}" INT DEFAULT {n}""",
    """ALTER TABLE t DROP c{a}; END; BEGIN; INSERT INTO t (id) VALUES (-{turn}); END;
       BEGIN; ALTER TABLE t ADD c{a} BIGINT""",
    "CREATE OR REPLACE TABLE t AS SELECT * REPLACE (c{a} + (id % {n} = 0)::INT AS c{a}) FROM t",
]


@pytest.mark.parametrize(("seed", "key"), [(0, []), (1, ["id"])])
@pytest.mark.any_cli
def test_a_large_blame_is_that_of_its_parts(lake, seed, key):
    """Over 500,000 cells come a column at a time. Fewer come as in the random histories, which check them."""
    rng, numbers = random.Random(seed), ", ".join(f"n % {k + 2} AS c{k}" for k in range(40))
    lake.execute(f"CREATE TABLE t AS SELECT n AS id, 'text' AS note, {numbers} FROM range(13000) r(n)")
    for turn, statement in enumerate([BLAMED_EDITS[-1], *rng.sample(BLAMED_EDITS[:-1] * 2, 14)][not key :], 1):
        a, b = rng.sample(range(5), 2)
        lake.execute(f"BEGIN; {statement.format(a=a, b=b, n=rng.randrange(3, 30), turn=turn)}")
        lake.execute(f"CALL lake.set_commit_message('author {turn}', 'The reason for turn {turn}'); END")
    names = [column[0] for column in lake.execute("FROM t").description]
    whole, some, rest = (
        f"FROM table_blame('t', key := {key}::VARCHAR[], columns := [{', '.join(map(literal, own))}])"
        for own in (names, names[::2], names[1::2])
    )
    lake.execute(f"CREATE TEMP TABLE whole AS {whole}; CREATE TEMP TABLE parts AS {some} UNION ALL {rest}")
    assert lake.execute("SELECT count(*) > 500000, count(DISTINCT author) > 5 FROM whole").fetchone() == (True, True)
    unlike = "(FROM whole EXCEPT ALL FROM parts) UNION ALL (FROM parts EXCEPT ALL FROM whole) LIMIT 5"
    assert lake.execute(unlike).fetchall() == []

"""Files that DuckLake itself refuses, and results that do not fit in memory."""

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from harness import connect


@pytest.fixture
def lake(tmp_path):
    with connect(threads=2) as con:
        con.execute(f"ATTACH 'ducklake:{tmp_path}/c.db' AS lake (DATA_INLINING_ROW_LIMIT 0); USE lake")
        yield con


@pytest.mark.parametrize("positions", [[10, 20, 14], [10, 20, 20], [10, None, 30]])
def test_a_delete_file_that_ducklake_refuses_is_refused(lake, tmp_path, positions):
    lake.execute("CREATE TABLE t AS SELECT i id, 0 v FROM range(100) r(i); UPDATE t SET v = 1 WHERE id IN (10, 20, 30)")
    (path,) = tmp_path.rglob("*-delete.parquet")
    table = pyarrow.parquet.read_table(path)
    at = table.schema.get_field_index("pos")
    pyarrow.parquet.write_table(table.set_column(at, table.field(at), pyarrow.array(positions, pyarrow.int64())), path)
    lake.execute("SET enable_external_file_cache = false")
    lake.execute(
        "UPDATE __ducklake_metadata_lake.ducklake_delete_file SET file_size_bytes = ?, footer_size = NULL",
        [path.stat().st_size],
    )
    for sql in ["SELECT sum(v + id) FROM t", "FROM table_changes_paired('t')"]:
        with pytest.raises(duckdb.Error, match="(?i)delete"):
            lake.execute(sql).fetchall()


def test_long_text_is_not_held_in_memory(lake):
    lake.execute("CALL lake.set_option('parquet_row_group_size', 2048)")
    lake.execute("CREATE TABLE t AS SELECT i id, i || repeat('x', 4000) s FROM range(80000) r(i)")
    lake.execute("SET memory_limit = '150MB'; SET temp_directory = ''")
    assert lake.execute("SELECT count(*), min(length(s)) FROM get_table_changes('t')").fetchall() == [(80000, 4001)]

"""Each writer's way to take a step. A library is imported only in the process whose path has it."""

import sqlite3
from contextlib import closing, contextmanager
from importlib.resources import files
from uuid import uuid4

import duckdb
import pyarrow
import pyarrow.parquet

from harness import CONFIG

CONNECT = duckdb.connect
SCHEMA = pyarrow.schema({"id": "int64", "a": "int32", "s": "string"})


def arrow(rows):
    return pyarrow.Table.from_pylist(rows, SCHEMA)


def values(rows):
    return "VALUES " + ", ".join(repr(tuple(row.values())) for row in rows)


class Writer:
    updates_in_place = True  # an updated row keeps its rowid
    signs = True
    renumbers = ("merge_adjacent",)  # steps after which a rowid may be another row's
    loses = ()  # scripts in which a flush drops rows of the past
    unstamped = ()  # steps that write a file of several snapshots, and leave out each row's own
    cannot = ()  # scripts that the writer itself fails on

    def __init__(self, folder):
        self.folder, self.path, self.author = folder, folder / self.catalog, None

    def parquet(self, rows):
        """A file as pyarrow writes it, with no field ids."""
        path = str(self.folder / f"{uuid4()}.parquet")
        pyarrow.parquet.write_table(arrow(rows), path)
        return path

    def snapshot(self):
        with closing(sqlite3.connect(self.path)) as con:
            return con.execute("SELECT max(snapshot_id) FROM ducklake_snapshot").fetchone()[0]

    def close(self):
        pass


class SqlEdits:
    def update(self, column, value, ids):
        self.commit(f"UPDATE {self.table} SET {column} = {value!r} WHERE id IN ({', '.join(map(str, ids))})")

    def delete(self, ids):
        self.commit(f"DELETE FROM {self.table} WHERE id IN ({', '.join(map(str, ids))})")

    def overwrite(self, rows):
        self.commit(f"DELETE FROM {self.table}; INSERT INTO {self.table} {values(rows)}")


class SqlUpsert:
    def upsert(self, rows):
        actions = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
        self.commit(f"MERGE INTO {self.table} USING ({values(rows)}) v(id, a, s) USING (id) {actions}")


class DuckDB13(SqlEdits, Writer):
    home, catalog, table, signs = "1.3.2", "lake.ducklake", "t", False

    def create(self):
        assert duckdb.__version__ == self.home
        extension = files("duckdb_extension_ducklake") / f"extensions/v{self.home}/ducklake.duckdb_extension"
        self.con = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.con.execute(f"LOAD '{extension}'; ATTACH 'ducklake:{self.path}' AS lake; USE lake")
        self.commit("CREATE TABLE t (id BIGINT, a INTEGER, s VARCHAR)")

    def commit(self, sql):
        signature = f"CALL lake.set_commit_message('{self.author}', 'a step');" if self.signs else ""
        self.con.execute(f"BEGIN; {sql}; {signature} COMMIT")

    def read(self):
        return self.con.execute("FROM t").fetch_arrow_table().to_pylist()

    def snapshot(self):
        return self.con.execute("SELECT max(snapshot_id) FROM lake.snapshots()").fetchall()[0][0]

    def close(self):
        self.con.close()

    def insert(self, rows):
        self.commit(f"INSERT INTO t {values(rows)}")

    def register(self, rows):
        self.commit(f"CALL ducklake_add_data_files('lake', 't', '{self.parquet(rows)}')")

    def add_column(self, name):
        self.commit(f"ALTER TABLE t ADD COLUMN {name} BIGINT")

    def rename_column(self, old, new):
        self.commit(f"ALTER TABLE t RENAME COLUMN {old} TO {new}")

    def drop_column(self, name):
        self.commit(f"ALTER TABLE t DROP COLUMN {name}")

    def widen(self, name):
        self.commit(f"ALTER TABLE t ALTER {name} TYPE BIGINT")

    def partition(self, name):
        self.commit(f"ALTER TABLE t SET PARTITIONED BY ({name})")

    def inline(self):
        attach = f"ATTACH 'ducklake:{self.path}' AS lake (DATA_INLINING_ROW_LIMIT 10)"
        self.con.execute(f"USE memory; DETACH lake; {attach}; USE lake")

    def merge_adjacent(self):
        self.con.execute("CALL ducklake_merge_adjacent_files('lake')").fetchall()


class DuckDB14(SqlUpsert, DuckDB13):
    home, signs, loses = "1.4.4", True, ("flushed_edits",)

    def flush(self):
        self.con.execute("CALL ducklake_flush_inlined_data('lake')").fetchall()

    def rewrite(self):
        self.con.execute("CALL ducklake_rewrite_data_files('lake', 't', delete_threshold => 0.01)").fetchall()


class Sdk(SqlEdits, SqlUpsert, Writer):
    """It inserts and alters by its own code, and hands edits and maintenance to the venv's DuckDB."""

    home, catalog, table = "writers", "lake.sqlite", "my_ducklake.t"

    def create(self):
        import ducklake

        # The SDK has no way to configure its DuckDB, which would otherwise go to download extensions.
        duckdb.connect = lambda **_: CONNECT(config=CONFIG)
        self.library = ducklake
        self.lake = ducklake.create(f"sqlite:///{self.path}", data_path=f"{self.folder}/files/")
        self.lake.set_metadata(data_inlining_row_limit=0)
        with self.lake.transaction(author=self.author) as transaction:
            transaction.create_table("t", {"id": ducklake.Int64(), "a": ducklake.Int32(), "s": ducklake.Varchar()})

    @contextmanager
    def editing(self):
        with self.lake.transaction(author=self.author, message="a step") as transaction:
            yield transaction.table("t")

    def commit(self, sql):
        self.lake.execute_sql(f"BEGIN; {sql}; CALL my_ducklake.set_commit_message('{self.author}', 'a step'); COMMIT")

    def read(self):
        return self.lake.table("t").read_arrow().to_pylist()

    def close(self):
        self.lake.disconnect()

    def insert(self, rows):
        import polars

        with self.editing() as table:
            table.write_polars(polars.from_arrow(arrow(rows)))

    def register(self, rows):
        with self.editing() as table:
            table.write_data_files(self.parquet(rows))

    def add_column(self, name):
        with self.editing() as table:
            table.add_column(self.library.Column(name, self.library.Int64()))

    def rename_column(self, old, new):
        with self.editing() as table:
            table.rename_column(old, new)

    def drop_column(self, name):
        with self.editing() as table:
            table.remove_column(name)

    def widen(self, name):
        with self.editing() as table:
            table.update_column_dtype(name, self.library.Int64())

    def partition(self, name):
        with self.editing() as table:
            table.update_partitioning(self.library.Partitioning([name]))

    def inline(self):
        self.lake.set_metadata(data_inlining_row_limit=10)
        # Its DuckDB connection reads the options only once.
        self.lake.disconnect()
        self.lake = self.library.connect(f"sqlite:///{self.path}")

    def flush(self):
        self.lake.execute_sql("CALL ducklake_flush_inlined_data('my_ducklake')")

    def merge_adjacent(self):
        self.lake.merge_adjacent_files()

    def rewrite(self):
        self.lake.rewrite_data_files(delete_threshold=0.01)


class Dataframe(Writer):
    """It uses no DuckDB at all."""

    home, catalog, updates_in_place, limit = "writers", "lake.sqlite", False, 0
    renumbers = ("merge_adjacent", "overwrite", "rewrite")
    unstamped = ("merge_adjacent",)
    cannot = ("columns", "promotion")  # its update takes a column's type from the old file

    def call(self, function, *arguments, **options):
        getattr(self.library, function)(self.path, "t", *arguments, author=self.author, **options)

    def write(self, rows, mode):
        options = {"mode": mode, "data_inlining_row_limit": self.limit, "author": self.author}
        self.library.write_ducklake(arrow(rows).to_pandas(), self.path, "t", **options)

    def create(self):
        import ducklake_pandas

        self.library = ducklake_pandas
        self.call("create_ducklake_table", {"id": "int64", "a": "int32", "s": "varchar"})

    def read(self):
        return pyarrow.Table.from_pandas(self.library.read_ducklake(self.path, "t")).to_pylist()

    def insert(self, rows):
        self.write(rows, "append")

    def overwrite(self, rows):
        self.write(rows, "overwrite")

    def update(self, column, value, ids):
        self.call("update_ducklake", {column: value}, lambda t: t["id"].isin(ids), data_inlining_row_limit=self.limit)

    def delete(self, ids):
        self.call("delete_ducklake", lambda t: t["id"].isin(ids), data_inlining_row_limit=self.limit)

    def upsert(self, rows):
        self.call("merge_ducklake", arrow(rows).to_pandas(), "id", when_matched_update=True)

    def register(self, rows):
        self.call("add_files_ducklake", [self.parquet(rows)])

    def add_column(self, name):
        self.call("alter_ducklake_add_column", name, "int64")

    def rename_column(self, old, new):
        self.call("alter_ducklake_rename_column", old, new)

    def drop_column(self, name):
        self.call("alter_ducklake_drop_column", name)

    def widen(self, name):
        self.call("alter_ducklake_set_type", name, "int64")

    def partition(self, name):
        self.call("alter_ducklake_set_partitioned_by", [name])

    def inline(self):
        self.limit = 10

    def merge_adjacent(self):
        self.call("merge_adjacent_files_ducklake")

    def rewrite(self):
        self.call("rewrite_data_files_ducklake")


WRITERS = {"duckdb_1.3.2": DuckDB13, "duckdb_1.4.4": DuckDB14, "sdk": Sdk, "dataframe": Dataframe}

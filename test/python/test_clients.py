"""Runs the examples of docs/clients.md in the real clients, as a user who has followed docs/install.md."""

import csv
import json
import os
import shutil
import subprocess
import sys
from ast import literal_eval

import duckdb
import pytest
import sqlalchemy
from sqlalchemy import text

from harness import CONFIG, DUCKDB_HOME, EXTENSION, ROOT, code_block, connect, literal, missing

CELL = ["age", "54", "55", "data manager"]
CLIENTS = {
    "CLI": ("sh", ["sh"], lambda line: next(csv.reader([line]))),
    "Python": ("python", [sys.executable], lambda line: list(*literal_eval(line))),
    "Node.js": ("js", ["node"], lambda line: list(*json.loads(line))),
    "SQLAlchemy": ("python", [sys.executable], lambda line: list(*literal_eval(line))),
}


@pytest.fixture(scope="module")
def user(dist, wheel_site, tmp_path_factory):
    """The environment of a user who has run the install page's SQL and installed the wheel."""
    home = tmp_path_factory.mktemp("home")
    # With DuckLake in place already, INSTALL downloads nothing.
    shutil.copytree(DUCKDB_HOME / "extensions", home / ".duckdb/extensions")
    (home / "dist").symlink_to(dist)
    environment = {"HOME": str(home), "PYTHONPATH": str(wheel_site), "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
    install = ["duckdb", "-unsigned", "-bail", "-c", code_block("install.md", "From the repository", "sql")]
    subprocess.run(install, cwd=home, env=environment, check=True)
    return environment


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with connect() as con:
        con.execute((ROOT / "scripts/demo.sql").read_text())
    return tmp_path


@pytest.mark.parametrize("client", CLIENTS)
def test_a_write_a_comment_and_a_diff(client, user, demo):
    language, command, parse = CLIENTS[client]
    if not shutil.which(command[0]):
        missing(client)
    script = demo / ("example.mjs" if language == "js" else "example")
    script.write_text(code_block("clients.md", client, language))
    (demo / "node_modules").symlink_to(ROOT / "node_modules")
    done = subprocess.run([*command, script], env=user, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert parse(done.stdout.splitlines()[-1]) == CELL

    with connect() as con:
        con.execute("ATTACH 'ducklake:trial.ducklake' AS trial")
        assert con.execute("SELECT age FROM trial.subjects WHERE subject_id = 101").fetchall() == [(55,)]
        label = "SELECT comment FROM duckdb_columns() WHERE table_name = 'subjects' AND column_name = 'age'"
        assert con.execute(label).fetchall() == [("Age at consent",)]
        new = "SELECT snapshot_id, author FROM trial.snapshots() WHERE snapshot_id > 9 ORDER BY 1"
        assert con.execute(new).fetchall() == [(10, "data manager"), (11, "data manager")]


def engine_with(set_up):
    engine = sqlalchemy.create_engine("duckdb:///:memory:", connect_args={"config": CONFIG})
    sqlalchemy.event.listen(engine, "connect", lambda con, _: con.execute(f"LOAD {literal(EXTENSION)}; {set_up}"))
    return engine


def test_sqlalchemy_is_told_how_to_write(demo):
    engine = engine_with("ATTACH 'ducklake:trial.ducklake' AS trial")
    comment = text("CALL set_table_comment('vitals', 'Changed')")
    with engine.connect() as con:
        with pytest.raises(sqlalchemy.exc.DBAPIError, match="SET lakeledger_commit_inside_transaction = true"):
            con.execute(comment)
        con.execute(text("SET lakeledger_commit_inside_transaction = true"))
        assert con.execute(comment).one().snapshot_id == 10
        con.rollback()
        assert con.scalar(text("SELECT comment FROM duckdb_tables() WHERE table_name = 'vitals'")) == "Changed"
    engine.dispose()


@pytest.mark.parametrize("current", ["bi", "memory", "decoy"])
def test_a_stored_view_from_a_read_only_connection(demo, current):
    with connect() as con:
        con.execute("ATTACH 'ducklake:trial.ducklake' AS trial; USE trial")
        con.execute(code_block("clients.md", "BI tools", "sql"))
    engine = engine_with(f"""
        ATTACH 'ducklake:trial.ducklake' AS bi (READ_ONLY);
        ATTACH 'ducklake:decoy.ducklake' AS decoy;
        CREATE TABLE decoy.subjects AS SELECT 1 AS subject_id, 1 AS age;
        UPDATE decoy.subjects SET age = 2;
        CREATE TABLE memory.subjects AS SELECT 1 AS subject_id;
        USE {current}""")
    with engine.connect() as con:
        names = ["snapshot_time", "author", "commit_message", "subject_id", "column_name", "old_value", "new_value"]
        listed = "SELECT column_name FROM information_schema.columns WHERE table_name = 'subject_edits'"
        assert con.scalars(text(f"{listed} ORDER BY ordinal_position")).all() == names
        edits = "SELECT subject_id, old_value, new_value FROM bi.subject_edits WHERE column_name = 'age'"
        assert con.execute(text(edits)).all() == [(202, "27", "72")]
        inspector = sqlalchemy.inspect(con)
        assert inspector.get_view_names("bi.main") == ["subject_edits"]
        # The dialect reads pg_namespace, which shows only the current database, so the same holds for any table.
        con.execute(text("USE bi"))
        types = ["TIMESTAMP", "VARCHAR", "VARCHAR", "INTEGER", "VARCHAR", "VARCHAR", "VARCHAR"]
        reflected = inspector.get_columns("subject_edits", "bi.main")
        assert [(column["name"], str(column["type"])) for column in reflected] == list(zip(names, types, strict=True))
    engine.dispose()


def test_a_stored_view_refuses_to_choose_between_copies(demo):
    with connect() as con:
        con.execute("ATTACH 'ducklake:trial.ducklake' AS trial; USE trial")
        con.execute(code_block("clients.md", "BI tools", "sql"))
    shutil.copy("trial.ducklake", "copy.ducklake")
    with connect() as con:
        con.execute("ATTACH 'ducklake:trial.ducklake' AS trial; ATTACH 'ducklake:copy.ducklake' AS copy; USE trial")
        with pytest.raises(duckdb.Error, match='could belong to any of "copy" and "trial"'):
            con.execute("FROM copy.subject_edits")

"""Runs examples/dbt as docs/clients.md says, and then with harder models. dbt starts slowly, so tests share runs."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ROOT, code_block, connect
from packages import run, user_of

EXAMPLE = ROOT / "examples/dbt"
AUTHOR = "O'Brien; --"
ROWS = "SELECT * FROM (VALUES (1, 'a'), (2, 'a')) v(id, tag)"


def model(body=ROWS, key=None, **config):
    config = {"materialized": "table"} | config | ({} if key is None else {"meta": {"lakeledger_key": key}})
    return "{{ config(" + ", ".join(f"{name}={value!r}" for name, value in config.items()) + ") }}\n" + body


HARDER = {
    "odd.sql": model("""SELECT 1 AS "it's id", 2 AS b""", ["it's id", "b"], alias="odd.name", schema="other"),
    # dbt builds these two outside any transaction.
    "parted.sql": model(key="id", materialized="incremental", partitioned_by="tag"),
    "frame.py": """import pyarrow
def model(dbt, session):
    dbt.config(materialized="table", meta={"lakeledger_key": ["id"]})
    return pyarrow.table({"id": [1, 2]})""",
    "pivoted.sql": model(
        materialized="view",
        post_hook={
            "sql": "CREATE TABLE shop.wide AS PIVOT {{ this }} ON tag USING sum(id) GROUP BY id",
            "transaction": False,
        },
    ),
    "hooked.sql": model(
        "FROM shop.staged",
        pre_hook="/* é( */ CALL \"DB_WRITE\"('SELECT 7 AS id, ''é)'' AS tag', 'shop.staged') -- )",
        post_hook=[
            "CALL set_table_comment('{{ this }}', 'Hooked', commit_extra_info := 'mine')",
            "UPDATE {{ this }} SET id = 8",
        ],
    ),
    "own_message.sql": model(pre_hook="CALL shop.set_commit_message('Ann', 'By hand')"),
    "checked.sql": model(key="id", post_hook=["SELECT error('too few')", "CALL set_table_comment('{{ this }}', 'x')"]),
    "repeats.sql": model(key="tag"),
    "no_such_key.sql": model(key="missing"),
    "bad_key.sql": model(key={"id": 1}),
    "token.sql": model(pre_hook={"sql": "SET lakeledger_author = '{DATA_PATH}'", "transaction": False}),
}
FAILURES = {
    "checked": "too few",
    "repeats": "was built, but its lakeledger_key was refused",
    "no_such_key": '"missing"',
    "bad_key": "must be a column's name or a list of names",
    "token": "DuckLake would replace {DATA_PATH}",
}


@dataclass
class Project:
    folder: Path
    printed: str  # by the manual's commands
    start: int  # the last snapshot before the harder run
    results: dict  # of the harder run


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    home = tmp_path_factory.mktemp("dbt")
    folder = shutil.copytree(EXAMPLE, home / "shop", ignore=shutil.ignore_patterns("logs", "target", "shop.ducklake*"))
    (folder / "seeds/sites.csv").write_text("id,beds\n1,10\n2,20\n")
    with (folder / "dbt_project.yml").open("a") as settings:
        settings.write("    sites: {+full_refresh: true, +meta: {lakeledger_key: id}}\n")
    user = user_of("dbt", home) | {"DO_NOT_TRACK": "1"}
    printed = run("sh", "-ec", code_block("clients.md", "dbt", "sh"), cwd=folder, **user)
    with connect() as con:
        con.execute(f"ATTACH 'ducklake:{folder}/shop.ducklake' AS shop (READ_ONLY)")
        [(start,)] = con.execute("SELECT max(snapshot_id) FROM shop.snapshots()").fetchall()

    for name, text in HARDER.items():
        (folder / "models" / name).write_text(text)
    (folder / "seeds/raw_orders.csv").write_text("id,amount,status\n4,40.00,OPEN\n2,25.00,OPEN\n1,10.00,OPEN\n")
    (folder / "seeds/sites.csv").write_text("id,beds\n1,10\n2,25\n")
    profile = folder / "profiles.yml"
    profile.write_text(profile.read_text().replace("nightly load", json.dumps(AUTHOR)))
    done = subprocess.run(["dbt", "build"], cwd=folder, env=user, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return Project(folder, printed, start, json.loads((folder / "target/run_results.json").read_text()))


@pytest.fixture(scope="module")
def ask(project):
    with connect() as con:
        con.execute(f"ATTACH 'ducklake:{project.folder}/shop.ducklake' AS shop (READ_ONLY); USE shop")
        yield lambda sql, *parameters: con.execute(sql, parameters).fetchall()


def test_the_manual_shows_the_examples_profile_and_its_commands_work(project):
    assert code_block("clients.md", "dbt", "yaml") == (EXAMPLE / "profiles.yml").read_text()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in project.printed.splitlines()]
    assert ["2", "amount", "20.00", "nightly load"] in rows


def test_the_incremental_model_has_each_change_once(ask):
    amounts = "SELECT change_type, id, old_value, new_value FROM order_changes WHERE column_name = 'amount'"
    assert ask(f"{amounts} ORDER BY snapshot_id, id") == [
        ("insert", 1, None, "10.00"),
        ("insert", 2, None, "20.00"),
        ("insert", 3, None, "30.00"),
        ("update", 2, "20.00", "25.00"),
        ("delete", 3, "30.00", None),
        ("insert", 4, None, "40.00"),
    ]


def test_a_full_refresh_of_a_seed_shows_only_what_changed(project, ask):
    changes = "SELECT change_type, row_key, old_value, new_value FROM lake_changes('sites', after := ?)"
    assert ask(changes, project.start) == [("update", '{"id":"2"}', "20", "25")]


def test_each_commit_has_the_author_and_its_run(project, ask):
    commits = """SELECT DISTINCT author, commit_extra_info::JSON ->> 'invocation_id' FROM shop.snapshots()
                 WHERE snapshot_id BETWEEN ? AND ?"""
    [(author, first_run)] = ask(commits, 1, project.start)
    assert author == "nightly load"
    assert first_run not in (None, project.results["metadata"]["invocation_id"])

    later = ask(
        "SELECT author, commit_message, commit_extra_info FROM shop.snapshots() WHERE snapshot_id > ?", project.start
    )
    later.remove(("Ann", "By hand", None))
    assert {author for author, _, _ in later} == {AUTHOR}
    assert [info for _, _, info in later].count("mine") == 1
    signed = [(message, json.loads(info)) for _, message, info in later if info != "mine"]
    assert {info["invocation_id"] for _, info in signed} == {project.results["metadata"]["invocation_id"]}
    for name in ["orders", "odd", "parted", "frame", "pivoted", "hooked"]:
        assert (f"dbt model.shop.{name}", f"model.shop.{name}") in [(text, info["node"]) for text, info in signed]


def test_keys_come_from_the_models_configs(ask):
    assert ask("SELECT DISTINCT subject, new_value FROM ledger_log() WHERE action = 'key_set' ORDER BY ALL") == [
        ("main.frame", "id"),
        ("main.orders", "id"),
        ("main.parted", "id"),
        ("main.sites", "id"),
        ('main_other."odd.name"', "it's id, b"),
    ]


def test_hooks_run_in_their_order(ask):
    assert ask("FROM hooked") == [(8, "é)")]
    assert ask("SELECT comment FROM get_table_comments(['hooked', 'orders']) ORDER BY ALL") == [
        ("Amount with delivery",),
        ("Hooked",),
    ]
    assert ask("FROM wide ORDER BY id") == [(1, 1), (2, 2)]


def test_only_the_bad_models_fail_and_say_why(project, ask):
    results = project.results["results"]
    failed = {each["unique_id"].split(".")[-1]: each["message"] for each in results if each["status"] != "success"}
    assert failed.keys() == FAILURES.keys(), failed
    for name, reason in FAILURES.items():
        assert reason in failed[name]
    assert ask("SELECT table_name FROM duckdb_tables() WHERE table_name IN ('checked', 'token', 'repeats')") == [
        ("repeats",)
    ]

"""What `make package` and pip build, used from outside the checkout."""

import os
import shutil
import sys
import tomllib

import duckdb
import yaml

from harness import CONFIG, DUCKDB_HOME, EXTENSION, ROOT, literal
from packages import PIP_INSTALL, run

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
COMMUNITY = yaml.safe_load((ROOT / "description.yml").read_text())
CELL_DIFF = COMMUNITY["docs"]["hello_world"]
CELLS = [("price", "3", "4")]


def python(code, folder, packages):
    return run(sys.executable, "-c", code, cwd=folder, PYTHONPATH=str(packages)).strip()


def diff_with_package(folder, site):
    code = f"""
import duckdb, lakeledger
assert lakeledger.extension_path().is_relative_to({str(site.resolve())!r})
con = duckdb.connect(config={CONFIG!r})
lakeledger.load(con)
lakeledger.load(con)
print(con.execute({CELL_DIFF!r}).fetchall())"""
    return python(code, folder, site)


def test_install_from_the_repository(dist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [ducklake] = (DUCKDB_HOME / "extensions").glob("*/*/ducklake.duckdb_extension")
    config = CONFIG | {"extension_directory": str(tmp_path / "extensions")}
    with duckdb.connect(config=config) as con:
        con.execute(f"INSTALL {literal(ducklake)}; INSTALL lakeledger FROM {literal(dist / 'repository')}")
    with duckdb.connect(config=config) as con:
        assert con.execute(f"LOAD lakeledger; {CELL_DIFF}").fetchall() == CELLS
        version = "SELECT extension_version FROM duckdb_extensions() WHERE extension_name = 'lakeledger'"
        assert con.execute(version).fetchall() == [(f"v{VERSION}",)]


def test_the_repository_serves_duckdb_2(dist, tmp_path):
    code = f"""
import duckdb
con = duckdb.connect(config={CONFIG | {"extension_directory": str(tmp_path)}!r})
con.execute("INSTALL lakeledger FROM {literal(dist / "repository")}; LOAD lakeledger")
[(names,)] = con.execute("SELECT list(name) FROM lakeledger_functions()").fetchall()
print(duckdb.__version__, "table_changes_paired" in names)
"""
    assert python(code, tmp_path, DUCKDB_HOME / "2.0.1") == "2.0.1 True"


def test_the_wheel(dist, wheel_site, tmp_path):
    [wheel] = dist.glob(f"lakeledger-{VERSION}-py3-none-*.whl")
    assert not wheel.name.endswith("-any.whl")
    assert diff_with_package(tmp_path, wheel_site) == str(CELLS)
    assert (wheel_site / "lakeledger/py.typed").exists()
    assert (wheel_site / "lakeledger/dbt.py").exists()


def test_the_wheel_says_how_to_allow_unsigned_extensions(wheel_site, tmp_path):
    code = """
import duckdb, lakeledger
try:
    lakeledger.load(duckdb.connect())
except duckdb.Error as error:
    print(error)"""
    assert "config={'allow_unsigned_extensions': True}" in python(code, tmp_path, wheel_site)


def test_pip_builds_it_from_git(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", "build", "dist", "node_modules", "target"))
    run("git", "init", "--quiet", cwd=source)
    run("git", "add", "--all", cwd=source)
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *identity, "commit", "--quiet", "--no-verify", "--message=Everything", cwd=source)
    # A copy of the compiled dependencies saves minutes, and leaves the checkout's own build alone.
    target = tmp_path / "target"
    built = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    shutil.copytree(built / "release", target / "release", ignore=shutil.ignore_patterns("incremental"))
    try:
        settings = {"CARGO_TARGET_DIR": str(target), "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"}
        run(*PIP_INSTALL, "--target", tmp_path / "site", f"git+{source.as_uri()}", **settings)
    finally:
        shutil.rmtree(target)
    shutil.rmtree(source)
    assert diff_with_package(tmp_path, tmp_path / "site") == str(CELLS)


def test_the_community_build_finds_its_targets_and_its_file():
    assert COMMUNITY["extension"]["version"] == VERSION
    name = COMMUNITY["extension"]["name"]
    run("make", "set_duckdb_repository", "set_duckdb_version", "set_duckdb_tag", "configure_ci", "release")
    assert (ROOT / f"build/release/extension/{name}/{name}.duckdb_extension").read_bytes() == EXTENSION.read_bytes()

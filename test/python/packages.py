"""Builds and installs the packages."""

import os
import shutil
import subprocess
import sys

from harness import DUCKDB_HOME, EXTENSION, ROOT

PIP_INSTALL = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, cwd=ROOT, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(dist):
    run("make", "--assume-old=setup", "package", f"DIST={dist}", f"VENV={sys.prefix}")
    return dist


def install_wheel(dist, site):
    run(*PIP_INSTALL, "--target", site, *dist.glob("*.whl"))
    return site


def user_of(client, home):
    """The environment of a user with DuckLake, a client and the wheel's files, copied to spare a build."""
    shutil.copytree(ROOT / "python/lakeledger", home / "site/lakeledger")
    (home / "site/lakeledger" / EXTENSION.name).symlink_to(EXTENSION)
    (home / ".duckdb").mkdir()
    (home / ".duckdb/extensions").symlink_to(DUCKDB_HOME / "extensions")
    folder = DUCKDB_HOME / client
    return {"HOME": str(home), "PYTHONPATH": f"{home}/site:{folder}", "PATH": f"{folder}/bin:{os.environ['PATH']}"}

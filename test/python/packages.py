"""Builds and installs the packages."""

import os
import subprocess
import sys

from harness import ROOT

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

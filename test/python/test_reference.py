"""The function reference is what the declarations say, and each of their examples runs."""

import subprocess
import sys

from harness import ROOT


def test_the_page_is_current(tmp_path):
    fresh = tmp_path / "reference.md"
    subprocess.run([sys.executable, ROOT / "scripts/write_reference.py", fresh], check=True)
    assert (ROOT / "docs/reference.md").read_text() == fresh.read_text(), "run `make reference`"

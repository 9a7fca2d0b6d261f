"""Builds the extension and puts it in the wheel. Hatchling runs this."""

import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

EXTENSION = "build/release/lakeledger.duckdb_extension"


class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]  # the count differs between releases
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("lakeledger cannot be installed as editable. Install it without -e.")
        try:
            subprocess.run(["cargo", "build", "--release", "--locked"], cwd=self.root, check=True)
        except FileNotFoundError:
            sys.exit("Building lakeledger needs Rust, and cargo is not on the PATH.")
        subprocess.run([sys.executable, "scripts/append_footer.py", EXTENSION], cwd=self.root, check=True)
        build_data["force_include"][str(Path(self.root, EXTENSION))] = f"lakeledger/{Path(EXTENSION).name}"
        # DuckDB loads the binary, so it depends on the platform and on no version of Python.
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

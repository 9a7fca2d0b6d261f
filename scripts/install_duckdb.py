"""Fill <venv>/duckdb with the extensions and the other DuckDB versions that the tests need."""

import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import duckdb

HOME = Path(sys.prefix) / "duckdb"
EXTENSIONS = ["ducklake", "httpfs", "postgres_scanner", "sqlite_scanner"]
OTHER_VERSIONS = ["1.4.5", "2.0.1"]


def install_extensions(directory: Path) -> None:
    """The packages only repackage DuckDB's files. Loading each with unsigned extensions off checks its signature."""
    connection = duckdb.connect(
        config={
            "extension_directory": str(directory),
            "autoinstall_known_extensions": False,
            "allow_unsigned_extensions": False,
            "allow_community_extensions": False,
        }
    )
    [(platform,)] = connection.execute("PRAGMA platform").fetchall()
    version = f"v{duckdb.__version__}"
    folder = directory / version / platform
    folder.mkdir(parents=True, exist_ok=True)
    for name in EXTENSIONS:
        installed = folder / f"{name}.duckdb_extension"
        partial = installed.with_suffix(".partial")
        shutil.copyfile(str(files(f"duckdb_extension_{name}") / "extensions" / version / installed.name), partial)
        partial.replace(installed)
        try:
            connection.load_extension(name)
        except duckdb.Error:
            installed.unlink()
            raise


def install_version(version: str) -> None:
    target = HOME / version
    if not (target / "duckdb").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--target", str(target), f"duckdb=={version}"], check=True)


if __name__ == "__main__":
    install_extensions(HOME / "extensions")
    for other in OTHER_VERSIONS:
        install_version(other)

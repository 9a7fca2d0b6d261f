"""Fill <venv>/duckdb with the extensions, other DuckDB versions and other programs that the tests need."""

import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import duckdb

HOME = Path(sys.prefix) / "duckdb"
EXTENSIONS = ["ducklake", "httpfs", "postgres_scanner", "sqlite_scanner"]
DBT_PINS = Path(__file__).resolve().parents[1] / "test/dbt-requirements.txt"
# Each has a folder of its own, which a test puts on the path of a new process.
FOLDERS = {
    "1.3.2": ["duckdb==1.3.2", "duckdb-extension-ducklake==1.3.2"],
    "1.4.4": ["duckdb==1.4.4", "duckdb-extension-ducklake==1.4.4"],
    "1.4.5": ["duckdb==1.4.5"],
    "2.0.1": ["duckdb==2.0.1"],
    "adbc": ["adbc-driver-manager==1.13.0"],
    "datacompy": [
        "datacompy==1.1.0",
        "jinja2==3.1.6",
        "markupsafe==3.0.4",
        "ordered-set==4.1.0",
        "polars==1.44.2",
        "polars-runtime-32==1.44.2",
    ],
    "dbt": [line for line in DBT_PINS.read_text().splitlines() if not line.startswith("#")],
    "writers": [
        "ducklake-dataframe==1.0.0",
        "ducklake-sdk==0.0.21",
        "polars==2.2.0",
        "polars-hash==0.9.3",
        "polars-runtime-32==2.2.0",
    ],
}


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


def install_folder(target: Path, pins: list[str]) -> None:
    if not all((target / f"{pin.replace('-', '_').replace('==', '-')}.dist-info").exists() for pin in pins):
        shutil.rmtree(target, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--target", str(target), *pins], check=True)


if __name__ == "__main__":
    install_extensions(HOME / "extensions")
    for name, packages in FOLDERS.items():
        install_folder(HOME / name, packages)

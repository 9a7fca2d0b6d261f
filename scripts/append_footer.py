"""Turn Cargo's library into a DuckDB extension by appending the footer that LOAD checks."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
C_API_VERSION = "v1.2.0"
# The footer is a WebAssembly custom section on every platform: id, size, name, payload size.
SECTION_HEADER = b"\x00\x93\x04\x10duckdb_signature\x80\x04"
FIELD_BYTES = 32
EMPTY_SIGNATURE = bytes(256)
SYSTEMS = {
    "Linux": ("linux", "lib{}.so"),
    "Darwin": ("osx", "lib{}.dylib"),
    "Windows": ("windows", "{}.dll"),
}
MACHINES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


def footer(duckdb_platform: str, version: str) -> bytes:
    fields = ["4", duckdb_platform, C_API_VERSION, version, "C_STRUCT", "", "", ""]
    packed = b"".join(field.encode().ljust(FIELD_BYTES, b"\0") for field in reversed(fields))
    return SECTION_HEADER + packed + EMPTY_SIGNATURE


def platform_of(extension: bytes) -> str:
    """The platform in a footer: its second field, counting back from the signature."""
    end = -len(EMPTY_SIGNATURE) - FIELD_BYTES
    return extension[end - FIELD_BYTES : end].rstrip(b"\0").decode()


def main(extension: Path) -> None:
    try:
        system, library = SYSTEMS[platform.system()]
        machine = MACHINES[platform.machine().lower()]
    except KeyError as unknown:
        sys.exit(f"No DuckDB platform is known for {unknown}.")
    crate = json.loads(subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT))
    version = crate["packages"][0]["version"]
    # A cross build names its platform and its Rust target in the environment.
    duckdb_platform = os.environ.get("DUCKDB_PLATFORM") or f"{system}_{machine}"
    target = Path(crate["target_directory"], os.environ.get("CARGO_BUILD_TARGET", ""))
    # Any other extension is one of the crate's examples.
    folder = "release" if extension.stem == "lakeledger" else "release/examples"
    code = (target / folder / library.format(extension.stem)).read_bytes()
    contents = code + footer(duckdb_platform, f"v{version}")
    # Several processes of the test suite run this at once, on a file that is already right.
    if extension.exists() and extension.read_bytes() == contents:
        return
    extension.parent.mkdir(parents=True, exist_ok=True)
    # Writing in place would crash a process that has the old file loaded.
    partial = extension.with_suffix(".partial")
    partial.write_bytes(contents)
    partial.replace(extension)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Lay the extension out as a repository, for `INSTALL lakeledger FROM '<folder or URL>'`."""

import gzip
import sys
from pathlib import Path

from append_footer import platform_of

# The released versions that src/host/entry.rs accepts. DuckDB looks in the folder of its own exact version.
VERSIONS = ["v1.5.2", "v1.5.3", "v1.5.4", "v1.5.5", "v1.5.6", "v2.0.0", "v2.0.1"]


def main(extension: Path, repository: Path) -> None:
    binary = extension.read_bytes()
    packed = gzip.compress(binary, mtime=0)
    for version in VERSIONS:
        folder = repository / version / platform_of(binary)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{extension.name}.gz").write_bytes(packed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

"""The tests that only `make test-all` runs, so that `make test` stays well under half an hour on two cores."""

import re
from zlib import crc32

SLOW = re.compile(
    "|".join(
        [
            "test_pip_builds_it_from_git",
            r"test_history\[[2-5]\d\]",
            r"test_history_on_other_catalogs\[100-",
            r"test_(erasure|seals|archive)\.py.*sqlite",
            r"test_scripted_history\[insert, (update|rebuild_without|repeat),",
            r"test_other_writers\.py::test_(restore|diff|revert\[duckdb)",
            r"test_maintenance_raises_no_alarm\[parquet",
            r"test_a_row_is_erased_and_the_rest_stays\[postgres",
            r"test_every_reader_gives_the_same_answer_after_expiry\[(encrypted|postgres)",
            r"test_one_changed_cell_among_thousands_written_again_is_found\[[3-7]",
            "test_500_comments_are_one_snapshot",
            r"test_file\[(labels|comments|snapshots|macros|viewer)/.*-parquet",
        ]
    )
)
SQL_FILE = re.compile(r"test_sql\.py::test_file\[(?P<file>.+)-(?P<kind>sqlite|postgres)\]")


def is_slow(item):
    """A SQL file that runs on both SQLite and PostgreSQL does so on one of them, chosen by its name."""
    if found := SQL_FILE.search(item.nodeid):
        other = item.nodeid.replace(f"-{found['kind']}]", "-postgres]" if found["kind"] == "sqlite" else "-sqlite]")
        has_both = any(own.nodeid == other for own in item.session.items)
        return has_both and found["kind"] == ["sqlite", "postgres"][crc32(found["file"].encode()) % 2]
    return bool(SLOW.search(item.nodeid))

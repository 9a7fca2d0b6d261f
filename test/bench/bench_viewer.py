"""How long a page of 100,000 rows of 20 columns takes to make, open, scroll, sort and search."""

import statistics
import tempfile
import time
from pathlib import Path

from harness import Catalog
from viewer_page import Viewer, chromium, write_page

ROWS = 100_000
RUNS = 5
OPEN_SECONDS = 2
KINDS = ["hash(range, {n}) % 100000", "hash(range, {n}) % 100000 / 7", "'item ' || hash(range, {n}) % 5000"]
COLUMNS = ", ".join(f"{KINDS[n % 3].format(n=n)} AS c{n}" for n in range(19))

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
SCROLL = """async (pixels) => {
    const grid = document.getElementById('grid'), frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 200; ) {
        grid.scrollTop += pixels;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def measure(browser, path):
    """Returns the median time from navigation to the first painted rows."""
    opens = []
    for _ in range(RUNS):
        tab = Viewer(browser, 1440, 900).open(path, "columns=all")
        opens.append(tab.page.evaluate(PAINTED) / 1000)
        assert tab.text("#tally") == f"{ROWS:,} rows" and tab.column("id")[0] == "0" and not tab.errors
        if len(opens) < RUNS:
            tab.page.close()
    print(f"  open: median {statistics.median(opens):.2f} s, slowest {max(opens):.2f} s of {RUNS}")
    for name, pixels in [("100 px a frame", 100), ("a new screen each frame", 10_000)]:
        frames = sorted(tab.page.evaluate(SCROLL, pixels))
        print(f"  scroll {name}: median {frames[100]:.1f} ms a frame, 95th percentile {frames[190]:.1f} ms")
    print(f"  sort: {seconds(tab.sort_by, 'c1'):.2f} s, search: {seconds(tab.search, 'item 4242'):.2f} s")
    tab.page.close()
    return statistics.median(opens)


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        con, path, opens = Catalog.new("parquet", Path(folder)).connect(), Path(folder) / "page.html", []
        con.execute(f"CREATE TABLE t AS SELECT range AS id, {COLUMNS} FROM range({ROWS})")
        con.execute("UPDATE t SET c0 = c0 + 1, c2 = c2 || '!'")
        for snapshot, name in [(1, "inserted"), (2, "updated")]:
            options = f"start_snapshot := {snapshot}, end_snapshot := {snapshot}, key := 'id', max_rows := {2 * ROWS}"
            made = seconds(write_page, con, path, "t", options)
            print(f"{ROWS:,} {name} rows of 20 columns: {path.stat().st_size / 1e6:.0f} MB, made in {made:.2f} s")
            opens.append(measure(browser, path))
    if max(opens) >= OPEN_SECONDS:
        raise SystemExit(f"A page took {OPEN_SECONDS} s or more to open.")


if __name__ == "__main__":
    main()

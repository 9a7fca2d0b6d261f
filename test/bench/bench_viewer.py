"""How long a page of 100,000 rows takes to make, open, scroll, sort and search, and how making one grows."""

import tempfile
import time
from pathlib import Path
from statistics import median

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
    for (let last = await new Promise(requestAnimationFrame); frames.length < 120; ) {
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


def cpu_clock(tab):
    """The seconds that the tab's main thread has run, which other work on the machine hardly changes."""
    session = tab.page.context.new_cdp_session(tab.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    return lambda: next(
        m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime"
    )


def measure(browser, path):
    """Returns the median time from navigation to the first painted rows."""
    opens, work = [], []
    for _ in range(RUNS):
        tab = Viewer(browser, 1440, 900)
        cpu = cpu_clock(tab)
        opens.append(tab.open(path, "columns=all").page.evaluate(PAINTED) / 1000)
        work.append(cpu())
        assert tab.text("#tally") == f"{ROWS:,} rows" and tab.column("id")[0] == "0" and not tab.errors
        if len(opens) < RUNS:
            tab.page.close()
    print(f"  open: median {median(opens):.2f} s (CPU {median(work):.2f} s), slowest {max(opens):.2f} s of {RUNS}")
    for name, pixels in [("100 px a frame", 100), ("a new screen each frame", 10_000)]:
        before, frames = cpu(), sorted(tab.page.evaluate(SCROLL, pixels))
        each, slow = 1000 * (cpu() - before) / len(frames), frames[len(frames) * 95 // 100]
        print(f"  scroll {name}: median {median(frames):.1f} ms (CPU {each:.1f} ms), 95th percentile {slow:.1f} ms")
    print(f"  sort: {seconds(tab.sort_by, 'c1'):.2f} s, search: {seconds(tab.search, 'item 4242'):.2f} s")
    tab.page.close()
    return median(opens)


def wide(con, columns):
    values = ", ".join(f"range + {n} AS c{n}" for n in range(columns))
    con.execute(f"CREATE TABLE t AS SELECT range AS id, {values} FROM range(100)")
    con.execute("UPDATE t SET c5 = -1 WHERE id < 50; DELETE FROM t WHERE id > 80")


def rebuilt(con, rebuilds):
    for n in range(rebuilds):
        con.execute(
            f"CREATE OR REPLACE TABLE t AS SELECT range AS id, range % 50 = {n} AS flag, {COLUMNS} FROM range(1000)"
        )


def growth():
    for history, sizes, unit in [
        (wide, [250, 500, 1000], "columns"),
        (rebuilt, [25, 50, 100], "rebuilds of 1,000 rows"),
    ]:
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder, Catalog.new("parquet", Path(folder)).connect() as con:
                history(con, size)
                start = time.process_time()
                write_page(con, Path(folder) / "page.html", "t", "key := 'id'")
                print(f"{size:,} {unit}: made in {time.process_time() - start:.1f} CPU s")


def main():
    growth()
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

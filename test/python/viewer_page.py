"""Drives a viewer page in the installed Chromium."""

import csv
import html
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from harness import ROOT, literal, missing

# Without these Chromium calls its maker's servers at every start.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

READ_GRID = """() => [...document.querySelectorAll('#grid .row')].map(
    (row) => [...row.children].map((cell) => (cell.querySelector('.name > span') ?? cell).textContent))"""

AXE = ROOT / "node_modules/axe-core/axe.min.js"
RUN_AXE = """async () => (await axe.run({resultTypes: ['violations']})).violations.flatMap(
    ({id, nodes}) => nodes.map(({target, failureSummary}) => `${id} at ${target}: ${failureSummary}`))"""


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


def write_page(con, path, subject, options=""):
    con.execute(f"CALL view_table_changes({literal(subject)}, path := {literal(path)}{options and ', ' + options})")
    return path


def framed(path, width):
    """A page as a notebook shows it."""
    return (
        f'<iframe sandbox="allow-scripts" width={width} height=700 srcdoc="{html.escape(path.read_text())}"></iframe>'
    )


@contextmanager
def watched_tab(browser):
    """Whatever a test does, the page must raise no error and ask for nothing but itself."""
    tab = Viewer(browser)
    yield tab
    tab.page.close()
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith("file:") or ".html" not in url] == []


class Viewer:
    """A browser tab that records every error, blocked resource and request."""

    def __init__(self, browser, width=1900, height=1000, **options):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **options)
        self.page.set_default_timeout(20_000)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def open(self, path, fragment=""):
        self.page.goto(f"{path.as_uri()}#{fragment}")
        return self

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def style(self, selector, name):
        return self.page.locator(selector).first.evaluate("(node, name) => getComputedStyle(node)[name]", name)

    def header(self):
        return self.page.evaluate(READ_GRID)[0]

    def rows(self, *names):
        """The named columns of the rows that are drawn."""
        header, *rows = self.page.evaluate(READ_GRID)
        return [[row[header.index(name)] for name in names] for row in rows]

    def column(self, name):
        return [row[0] for row in self.rows(name)]

    def counts(self):
        """The sidebar, without its single snapshots."""
        names = self.page.locator(".entry:not(.snapshot) .name").evaluate_all(
            "(names) => names.map((name) => (name.querySelector('b') ?? name).textContent)"
        )
        counts = self.texts(".entry:not(.snapshot) .count")
        return {name: int(count) if count.isdigit() else count for name, count in zip(names, counts, strict=True)}

    def follow(self, fragment):
        """Follows a link to another view of the open page."""
        self.page.evaluate(
            "(to) => new Promise((done) => { addEventListener('hashchange', () => done()); location.hash = to })",
            fragment,
        )
        return self

    def fragment(self):
        return self.page.evaluate("location.hash.slice(1)")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def focused(self):
        return self.page.evaluate("document.activeElement.id")

    def printed(self):
        """The lines of the printout's table."""
        self.page.evaluate("dispatchEvent(new Event('beforeprint'))")
        return self.page.locator("#paper tr").evaluate_all(
            "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        )

    def inaccessible(self):
        """What axe-core finds."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text() if AXE.exists() else missing("axe-core"))
        return self.page.evaluate(RUN_AXE)

    def choose(self, name):
        self.page.locator(".entry", has=self.page.get_by_text(name, exact=True)).first.click()

    def sort_by(self, name):
        self.page.locator(".head .name").get_by_text(name, exact=True).click()

    def search(self, text):
        self.page.fill("#search", text)
        self.page.locator("#tally", has_text=f"“{text.strip()}”").wait_for()

    def download(self):
        with self.page.expect_download() as started:
            self.page.click("#download")
        return started.value

    def download_rows(self):
        with self.download().path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

"""A review from start to end in Firefox, of a file and in a frame."""

import csv

import pytest

from firefox import ARROW_DOWN, ENTER, firefox, until
from viewer_lakes import page_of, study
from viewer_page import READ_GRID, framed


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture(scope="module")
def study_page(tmp_path_factory):
    return page_of(study, tmp_path_factory.mktemp("study"), "*")


def column(browser, name):
    header, *rows = browser.evaluate(READ_GRID)
    return [row[header.index(name)] for row in rows]


def show(browser, page, folder, width=None):
    """As a file, or in a notebook's frame of this width."""
    browser.call("SetWindowRect", width=1280, height=900)
    if width is None:
        return browser.open(page)
    (folder / "notebook.html").write_text(framed(page, width))
    browser.open(folder / "notebook.html")
    browser.call("SwitchToFrame", id=0)
    return browser.find(".entry")


@pytest.mark.parametrize("frame_width", [None, 1200])
def test_a_review(browser, study_page, tmp_path, frame_width):
    show(browser, study_page, tmp_path, frame_width)
    assert column(browser, "Table") == ["dm", "lb", "notes"]
    browser.type("#filter-key", f"S1{ENTER}")
    assert column(browser, "Table") == ["dm", "lb", "lb", "notes", "dm", "lb", "notes"]
    browser.drag("#slot-1", "#slot-2")
    assert browser.texts(".chip bdi") == ["Key S1", "Snapshots 2 to 3"]
    browser.click(".mark.tag")
    assert column(browser, "Values") == ["glucose 5.2→7.1", "subject S1note calm"]
    edge = "(selector) => document.querySelector(selector).getBoundingClientRect().right"
    assert browser.evaluate(edge, "#grid .row > :last-child") <= browser.evaluate(edge, "#grid")
    browser.type("#search", f"glucose vendor {ENTER}")
    browser.type("#grid", ARROW_DOWN + ENTER)
    assert browser.texts("#history .pair dd") == ["5.2", "7.1"]


def test_the_link_the_back_button_and_the_csv(browser, study_page):
    browser.open(study_page, "table=dm&after=1")
    browser.click(".body .row .cell")
    assert browser.call("GetCurrentURL").endswith("#table=dm&after=1&row=dm-2-update-0-S1")
    browser.call("Back")
    until(lambda: browser.evaluate("() => document.getElementById('history').hidden"))
    browser.click("#download")
    saved = browser.downloads / "dm-rows-after-1.csv"
    text = until(lambda: saved.exists() and saved.read_text(encoding="utf-8-sig"))
    assert [row["age"] for row in csv.DictReader(text.splitlines())] == ["54", "55", "47", "48"]


def test_a_phone(browser, study_page, tmp_path):
    show(browser, study_page, tmp_path, 390)
    browser.click("#entry-updated")
    assert browser.texts(".cards .edited")[:2] == ["age 54→55", "age 47→48"]
    assert browser.evaluate("() => document.documentElement.scrollWidth") <= 390

"""A reviewer's questions of who, when, which row and which column, at each width and on paper, in Chromium."""

import pytest

from harness import Catalog
from viewer_lakes import QUESTIONS, commit, study, survey
from viewer_page import watched_tab, write_page


@pytest.fixture
def viewer(browser):
    with watched_tab(browser) as tab:
        tab.page.set_viewport_size({"width": 1280, "height": 800})
        yield tab


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    """The survey's page, one that is cut, and one from after 84 more commits."""
    folder = tmp_path_factory.mktemp("survey")
    with Catalog.new("duckdb", folder).connect() as con:
        survey(con)
        pages = {"whole": write_page(con, folder / "whole.html", "t")}
        pages["cut"] = write_page(con, folder / "cut.html", "t", "max_rows := 500")
        for n in range(84):
            con.execute(f"UPDATE t SET {QUESTIONS[n % 80]} = -1 - {n} WHERE id = {1100 + n}")
        pages["long"] = write_page(con, folder / "long.html", "t")
    return pages


@pytest.fixture
def whole(viewer, surveys):
    return viewer.open(surveys["whole"])


@pytest.fixture(scope="module")
def study_lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    with Catalog.new("parquet", folder).connect() as con:
        study(con)
        yield con, write_page(con, folder / "study.html", "*")


@pytest.fixture
def several(viewer, study_lake):
    return viewer.open(study_lake[1])


def changes(viewer):
    """Each drawn change of the survey as id@day. Its snapshots were made on the days of their numbers."""
    return [] if not viewer.texts("#grid") else [f"{key}@{time[9]}" for key, time in viewer.rows("id", "Time (UTC)")]


def test_filters_match_exactly_and_combine(whole):
    for link, expected in {
        "key=1042": ["1042@1", "1042@2", "1042@3", "1042@6"],
        "key=104": [],
        "key=1042&author=monitor": ["1042@3"],
        "column=q7": ["1042@2", "2042@2", "2042@5"],
        "column=q7&author=nurse&key=2042": ["2042@2"],
        "kind=delete": ["1500@4"],
        "snapshot=4-": ["1500@4", "2042@5", "1042@6", "3000@6"],
        "snapshot=interim": ["1042@3", "1043@3", "1044@3"],
        "snapshot=interim-4&kind=update": ["1042@3", "1043@3", "1044@3"],
        "snapshot=-2&key=2042": ["2042@1", "2042@2"],
        "after=interim&author=monitor": ["2042@5"],
        "from=2025-03-04&to=2025-03-05": ["1500@4", "2042@5"],
        "from=2025-03-05T09:31": ["1042@6", "3000@6"],
    }.items():
        assert (changes(whole.follow(link)), whole.text("#unread")) == (expected, ""), link
        assert whole.counts()["All changes"] == len(expected), link


def test_the_controls_write_the_link_and_filters_stay_from_part_to_part(whole):
    whole.page.select_option("#filter-author", "nurse")
    whole.page.fill("#filter-key", " 1042 ")
    whole.press("Enter")
    whole.page.fill("#filter-from", "2025-03-03")
    assert (whole.fragment(), changes(whole)) == ("author=nurse&key=1042&from=2025-03-03", ["1042@6"])
    assert whole.download().suggested_filename == "t-rows-author-nurse-key-1042-from-2025-03-03.csv"
    whole.choose("Changed cells")
    assert whole.rows("Column", "New") == [["q1", "11"], ["q2", "12"]]
    assert [row["snapshot_time"] for row in whole.download_rows()] == ["2025-03-06 09:30:00+00"] * 2
    whole.choose("All snapshots")
    assert whole.rows("Message", "Updated") == [["Late answers", "1"]]
    whole.choose("Log")
    assert whole.texts(".chip:has(i) bdi") == ["Key 1042"]
    whole.page.get_by_text("Clear all").click()
    assert whole.fragment() == "part=log"


def test_a_link_that_cannot_be_read_says_so(whole):
    filters = ["snapshot=final", "snapshot=5-2", "after=x", "from=2025-02-30", "to=soon", "author=Nurse", "column=q0"]
    for link in [*filters, "kind=edit", "table=u"]:
        assert f"“{link.split('=')[1]}”" in whole.follow(link).text("#unread:visible")
        assert whole.text("#tally") == "0 rows", link
    for link, named in {
        "part=constructor": "constructor",
        "row=9999": "9999",
        "auther=nurse": "auther",
        "side=%": "%",
        "theme=blue": "blue",
    }.items():
        assert f"“{named}”" in whole.follow(link).text("#unread:visible")
        assert whole.text("#tally") == "8 rows", link
    assert "Only the first “key” counts" in whole.follow("key=1042&key=1043").text("#unread")


def test_the_timeline_chooses_a_range(whole):
    whole.page.get_by_label("After interim").click()
    assert (whole.fragment(), changes(whole)) == ("after=interim", ["1500@4", "2042@5", "1042@6", "3000@6"])
    whole.page.click("#slot-1")
    whole.page.click("#slot-3", modifiers=["Shift"])
    assert (whole.fragment(), whole.texts(".slot[aria-pressed=true] .tick")) == ("snapshot=2-4", ["2", "3", "4"])
    whole.page.drag_and_drop("#slot-5", "#slot-4")
    assert whole.fragment() == "snapshot=5-6"
    whole.page.focus("#slot-0")
    whole.press("Enter", "ArrowRight", "Shift+Enter")
    assert (whole.fragment(), whole.focused()) == ("snapshot=1-2", "slot-1")


def test_search_finds_whole_words_together_and_says_where(whole):
    for search, expected in {
        "1042": ["1042@2", "1042@3", "1042@6"],
        "q7": ["1042@2", "2042@2", "2042@5"],
        "q7* 1043": ["1043@3"],
        "1042 monitor": ["1042@3"],
        "+monitor+": ["1042@3", "1043@3", "1044@3", "2042@5"],
        '"second source"': ["2042@5"],
        "777 2042": ["2042@2", "2042@5"],
        "77": [],
    }.items():
        assert changes(whole.follow(f"search={search}")) == expected, search
    whole.follow("search=1500")
    assert whole.texts("#elsewhere button") == ["1 in Inserted", "1 in Deleted"]
    whole.page.get_by_text("1 in Deleted").click()
    assert changes(whole) == ["1500@4"]
    whole.follow("search=1500&author=nurse").page.get_by_text("2 without the filters").click()
    assert changes(whole) == ["1500@1", "1500@4"]


def test_a_cut_keeps_the_edits_and_its_counts_agree(viewer, surveys):
    viewer.open(surveys["cut"])
    # Eight updates take sixteen feed rows and the delete one, which leaves 483.
    assert "holds 492 of 3,009 changed rows" in viewer.text("#cut")
    counts = viewer.counts()
    assert (counts["All changes"], counts["Inserted"], counts["Updated"]) == ("492 of 3,009", "483 of 3,000", 8)
    viewer.choose("Late answers")
    assert (viewer.text("#tally"), changes(viewer)) == ("2 rows", ["1042@6", "3000@6"])
    assert viewer.follow("key=3000").text("#tally") == "1 row on this page, which is cut"
    assert viewer.download().suggested_filename == "t-rows-key-3000-partial.csv"
    assert viewer.follow("key=3000&after=1").text("#tally") == "1 row"


def test_who_when_and_why_are_in_sight_at_1280_pixels(whole):
    whole.follow("columns=all")
    grid = whole.page.locator("#grid").bounding_box()
    for name in ["id", "Time (UTC)", "Author", "Message"]:
        box = whole.page.locator(".head .name").get_by_text(name, exact=True).bounding_box()
        assert grid["x"] <= box["x"] and box["x"] + box["width"] <= grid["x"] + grid["width"], name
    assert whole.rows("Time (UTC)", "Author", "Message")[0] == ["2025-03-02 09:30:00", "nurse", "Typing errors"]
    label = whole.page.locator(".head .label")
    assert label.evaluate(
        "(label) => label.scrollHeight > label.clientHeight && label.scrollWidth <= label.clientWidth"
    )
    assert whole.style(".head .label", "webkitLineClamp") == "2"


def test_times_and_messages_take_one_line_where_there_is_room(viewer, surveys):
    viewer.page.set_viewport_size({"width": 1920, "height": 800})
    lines = viewer.open(surveys["whole"]).page.locator(".wraps")
    assert set(lines.evaluate_all("(all) => all.map((text) => text.clientHeight)")) == {15}


def test_a_change_reads_whole_on_a_phone_and_back_closes_its_history(viewer, surveys):
    viewer.page.set_viewport_size({"width": 390, "height": 844})
    card = viewer.open(surveys["whole"], "snapshot=5").page.locator(".cards li")
    for text in [
        "id 2042",
        "q7 777→8",
        "monitor",
        "2025-03-05 09:30:00",
        "Second source check of the site's paper forms",
    ]:
        assert text in card.text_content()
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 390
    assert card.evaluate("(card) => card.scrollWidth <= card.clientWidth")
    card.click()
    assert (viewer.focused(), viewer.texts("#history .pair dd")) == ("history", ["777", "8", "3", "777"])
    viewer.page.go_back()
    viewer.page.locator("#history").wait_for(state="hidden")
    assert viewer.page.evaluate("document.activeElement.className") == "item"
    viewer.follow("part=inserted").page.get_by_text("Show more").click()
    assert len(viewer.texts(".cards li")) == 100


def test_a_long_history_fits_a_phone(viewer, surveys):
    viewer.page.set_viewport_size({"width": 390, "height": 844})
    assert viewer.open(surveys["long"]).page.locator(".slots").evaluate("(all) => all.scrollWidth <= all.clientWidth")
    assert viewer.follow("part=overview").text(".cards li").endswith("Snapshot 86~1Before85 more commits")


def test_paper_has_each_change_beside_its_reason(whole):
    whole.follow("after=3").page.emulate_media(media="print")
    header, deleted, *updated = whole.printed()
    assert header == ["Change", "Key", "Values", "Snapshot", "Time (UTC)", "Author", "Message"]
    assert deleted[2] == "".join(f"{name} {(500 + n) % 5}" for n, name in enumerate(QUESTIONS))
    assert updated[1] == ["~Updated", "id 1042", "q1 2→11q2 3→12", "6", "2025-03-06 09:30:00", "nurse", "Late answers"]
    assert whole.page.evaluate("document.documentElement.scrollWidth") == 1280
    assert whole.text("#made:visible").startswith("Made from the lake “lake”, up to snapshot 6, by lakeledger")
    assert whole.texts(".chip:visible bdi") == ["After 3"]


def test_the_keyboard_takes_few_keys_and_keeps_its_place(viewer, surveys):
    viewer.open(surveys["long"]).page.focus("#entry-cells")
    viewer.press("ArrowDown", "Enter")
    assert (viewer.focused(), viewer.text("#part")) == ("grid", "Changed cells of q7")
    viewer.press("ArrowDown", "ArrowDown", "ArrowRight")
    place = viewer.page.get_attribute("#grid", "aria-activedescendant")
    assert place == "cell_2_1"
    viewer.press("Shift+Tab", "Enter")
    assert (viewer.focused(), viewer.text("#part")) == ("grid", "Changed cells")
    viewer.page.focus("#entry-column-q7")
    viewer.press("Enter")
    assert viewer.page.get_attribute("#grid", "aria-activedescendant") == place
    viewer.page.focus("#entry-column-q7")
    viewer.press("Tab", "Enter")
    assert (viewer.focused(), viewer.text("#grid .active")) == ("grid", "q7")
    assert len(viewer.texts("#sidebar [tabindex='0'], #chart [tabindex='0']")) == 2


def test_a_column_under_schema_leads_to_its_changes(whole):
    whole.follow("part=columns").page.locator("#grid").get_by_text("q2", exact=True).click()
    assert whole.rows("id", "Column", "New") == [["1042", "q2", "12"], ["3000", "q2", "12"]]


def test_several_tables_open_on_tables_by_commits(several):
    assert several.rows("Table", "Snapshot 1", "Snapshot 2", "Snapshot 3", "Snapshot 4") == [
        ["dm", "+3", "~2", "", "schema"],
        ["lb", "+3", "", "~2", ""],
        ["notes", "+2", "", "−1", ""],
    ]
    assert [line[:3] for line in several.printed()[1:4]] == [["dm", "1", "3"], ["dm", "2", "0"], ["dm", "4", "0"]]
    several.page.locator(".body .row", has_text="lb").get_by_text("~2").last.click()
    assert several.fragment() == "part=all&table=lb&snapshot=3"
    assert several.rows("subject", "visit", "glucose") == [["S1", "1", "7.1"], ["S2", "1", "7.1"]]
    assert several.follow("part=schema&after=3").rows("Table", "Change", "Column") == [["dm", "Added", "arm"]]


def test_one_key_is_followed_through_all_tables(several):
    several.follow("table=dm&snapshot=2").page.locator(".body .row").first.click()
    several.page.get_by_label("Follow subject S1 through all tables").click()
    assert several.rows("Change", "Table", "Key")[3:] == [
        ["+Inserted", "notes", "rowid 0"],
        ["~Updated", "dm", "S1"],
        ["~Updated", "lb", "S1, 1"],
        ["−Deleted", "notes", "rowid 0"],
    ]
    assert several.follow("key=2&in=visit").column("Key") == ["S1, 2"]


def test_the_csv_of_several_tables_is_lake_changes(several, study_lake):
    expected = study_lake[0].sql("SELECT COLUMNS(*)::VARCHAR FROM lake_changes('*')")
    rows = several.follow("part=all").download_rows()
    assert list(rows[0]) == expected.columns
    times = study_lake[0].execute("SELECT unnest(?::TIMESTAMPTZ[])::VARCHAR", [[row["snapshot_time"] for row in rows]])
    saved = [
        list((row | {"snapshot_time": time}).values()) for row, (time,) in zip(rows, times.fetchall(), strict=True)
    ]
    assert sorted(saved) == sorted([value or "" for value in row] for row in expected.fetchall())


def test_tags_seals_erasures_and_the_log_are_on_the_timeline(viewer, lake, tmp_path):
    study(lake)
    lake.execute(
        "CALL erase_rows('lb', 'visit = 2', reason := 'Request 12', author := 'officer', expire_tagged := true)"
    )
    commit(lake, "vendor", "New domain", "CREATE TABLE ae AS SELECT 'S1' AS subject")
    viewer.open(write_page(lake, tmp_path / "page.html", "*"))
    assert viewer.text("#seal") == "Sealed through snapshot 2 · 3 commits not sealed"
    assert viewer.text("#erased").startswith("1 row of main.lb was erased.")
    assert viewer.texts(".station:has(#slot-1) :is(.tag, .sealed) bdi") == ["db-lock", "sealed"]
    viewer.page.click(".station:has(#slot-3) .erased")
    log = lake.sql(
        "SELECT entry_id::VARCHAR, coalesce(logged_by, ''), coalesce(reason, '') FROM ledger_log()"
    ).fetchall()
    assert viewer.rows("Entry", "By", "Reason") == list(map(list, log))
    assert viewer.follow("part=log&author=officer").column("Action")[-1] == "Erased"


def test_a_range_that_changed_no_table(viewer, study_lake, tmp_path):
    viewer.open(write_page(study_lake[0], tmp_path / "page.html", "*", "after := 4"))
    assert (viewer.texts("#title bdi"), viewer.text(".nothing")) == (["0 changed tables"], "No rows here.")
    assert "after snapshot 4" in viewer.text("#made")


def test_accessibility(several):
    for width, links in {
        1280: [
            "part=overview&snapshot=x",
            "table=dm&snapshot=2&row=dm-2-update-0-S1&search=55",
            "part=cells&after=1&theme=dark",
            "part=overview",
        ],
        390: ["part=all&theme=dark", "part=log", "part=all&row=dm-2-update-0-S1"],
    }.items():
        several.page.set_viewport_size({"width": width, "height": 800})
        for link in links:
            assert several.follow(link).inaccessible() == [], link


def test_a_numeric_key_is_followed_whatever_its_type(viewer, lake, tmp_path):
    for name, kind in {"a": "BIGINT", "b": "DOUBLE", "c": "DECIMAL(5, 2)"}.items():
        lake.execute(f"CREATE TABLE {name} AS SELECT unnest([1, 10, 100])::{kind} AS id")
        lake.execute(f"CALL set_table_key('{name}', 'id')")
    viewer.open(write_page(lake, tmp_path / "page.html", "*"))
    for key in ["10", "10.0", "10.00"]:
        assert viewer.follow(f"part=all&key={key}").column("Key") == ["10", "10", "10.00"]
    assert viewer.follow("part=all&key=1&table=main.c").column("id") == ["1.00"]


def test_a_link_to_a_row_means_that_row_on_a_page_of_another_range(viewer, lake, tmp_path):
    lake.execute("CREATE TABLE t AS SELECT n AS id, 0 AS x FROM range(1, 4) r(n); CALL set_table_key('t', 'id')")
    lake.execute(";".join(f"UPDATE t SET x = {700 + n} WHERE id = {n}" for n in [1, 2, 3]))
    viewer.open(write_page(lake, tmp_path / "all.html", "t", "after := 1"))
    viewer.follow("part=all").page.locator(".body .row").nth(1).click()
    link = viewer.page.url.split("#")[1]
    viewer.open(write_page(lake, tmp_path / "later.html", "t", "after := 2"))
    assert "702" in viewer.follow(link).page.locator("#history").inner_text()
    viewer.open(write_page(lake, tmp_path / "last.html", "t", "after := 3"))
    assert "It has no row" in viewer.follow(link).page.locator("body").inner_text()

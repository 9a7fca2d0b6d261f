"""Every panel and control of the viewer's page, in Chromium."""

import pytest

from harness import ROOT, connect, identifier, literal
from viewer_page import framed, watched_tab, write_page


@pytest.fixture
def viewer(browser):
    with watched_tab(browser) as tab:
        yield tab


@pytest.fixture(scope="module")
def demo_page(tmp_path_factory):
    """The page that `make demo` writes."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch, connect() as con:
        patch.chdir(folder)
        for script in ["demo.sql", "demo_page.sql"]:
            con.execute((ROOT / "scripts" / script).read_text())
    return folder / "subjects.html"


@pytest.fixture
def demo(viewer, demo_page):
    return viewer.open(demo_page)


@pytest.fixture
def show(viewer, lake, tmp_path):
    """Runs a script, and opens the page of its table `t`."""

    def show(script, options="", fragment="", subject="t"):
        lake.execute(script)
        return viewer.open(write_page(lake, tmp_path / "page.html", subject, options), fragment)

    return show


def test_heading_and_sidebar(demo):
    assert demo.texts("#title > *") == ["trial", "subjects", "Enrolled subjects"]
    assert demo.text("#scope").startswith("Snapshots 1 to 9")
    assert demo.counts() == {
        **{"All changes": 12, "Inserted": 7, "Updated": 4, "Deleted": 1},
        **{"Changed cells": 5, "weight_kg": 2, "age": 1, "status": 1, "end_reason": 1},
        **{"Schema changes": 2, "All snapshots": 7},
    }
    assert demo.texts(".entry.snapshot .number") == ["9", "8", "7", "5", "4", "3", "1"]
    assert demo.texts(".banner:visible") == []
    assert "Weight (kg)" in demo.texts(".head .label")


def test_each_part(demo):
    assert demo.column("subject_id") == ["102", "201", "202", "103"]
    demo.choose("Inserted")
    assert demo.column("subject_id") == ["101", "102", "103", "201", "202", "299", "203"]
    demo.choose("Deleted")
    assert demo.rows("Change", "subject_id", "Message") == [["−Deleted", "299", "Remove duplicate of 202"]]
    demo.choose("Changed cells")
    assert demo.rows("Snapshot", "Rowid", "Column", "Old", "New") == [
        ["3", "1", "weight_kg", "154.0", "69.9"],
        ["5", "3", "weight_kg", "NULL", "74.8"],
        ["5", "4", "age", "27", "72"],
        ["8", "2", "status", "enrolled", "withdrawn"],
        ["8", "2", "end_reason", "NULL", "moved away"],
    ]
    demo.choose("weight_kg")
    assert demo.rows("New", "Label") == [["69.9", "Weight (kg)"], ["74.8", "Weight (kg)"]]
    demo.page.click(".chip")
    demo.choose("Schema changes")
    assert demo.column("Change") == ["Created", "Added", "Comment changed"]
    demo.page.click("#schema-columns")
    assert demo.rows("Column", "Type", "Key", "Cells changed")[::4] == [
        ["subject_id", "INTEGER", "key", "0"],
        ["weight_kg", "DECIMAL(4,1)", "", "2"],
    ]
    demo.choose("All snapshots")
    assert demo.rows("Snapshot", "Author", "Inserted", "Updated", "Deleted")[2:4] == [
        ["4", "data manager", "0", "0", "1"],
        ["5", "monitor", "0", "2", "0"],
    ]
    demo.page.locator("#grid").get_by_text("monitor").click()
    assert "Source check, site 2" in demo.text("#commit")
    assert demo.column("subject_id") == ["201", "202"]


def test_sides_and_columns(demo):
    assert demo.texts(".changed") == ["69.9", "74.8", "72", "withdrawn", "moved away"]
    demo.page.click("#side-old")
    assert demo.texts(".changed") == ["154.0", "NULL", "27", "enrolled", "NULL"]
    demo.page.click("#side-both")
    assert demo.texts(".changed")[0] == "154.0→69.9"
    assert "arm" in demo.header()
    demo.page.click("#columns-changed")
    assert demo.header()[1:-5] == ["subject_id", "age", "weight_kg", "status", "end_reason"]


def test_a_wide_table_puts_its_changed_columns_in_sight(show):
    viewer = show(
        f"CREATE TABLE t AS SELECT {', '.join(f'{n} AS c{n}' for n in range(12))}; UPDATE t SET c9 = 0", "key := 'c4'"
    )
    assert viewer.header()[1:-3] == ["c4", "c9"]
    viewer.choose("All changes")
    assert viewer.header()[1:5] == ["c4", "c9", "c0", "c1"]


def test_both_values_on_hover_and_from_the_keyboard(demo):
    demo.page.locator(".changed").first.hover()
    assert demo.texts("#tooltip:visible dd") == ["154.0", "69.9"]
    demo.page.mouse.move(0, 0)
    assert demo.page.locator("#tooltip").is_hidden()
    demo.page.focus("#columns-all")
    for key in ["Tab", "ArrowDown", "ArrowDown", *["ArrowRight"] * demo.header().index("age")]:
        demo.page.keyboard.press(key)
    assert demo.texts("#tooltip:visible dd") == ["27", "72"]
    demo.page.keyboard.press("Enter")
    assert "202" in demo.text("#history .identity")
    demo.page.keyboard.press("Escape")
    assert demo.page.locator("#history").is_hidden()
    for key in ["PageUp", "Enter"]:
        demo.page.keyboard.press(key)
    assert demo.column("age") == ["38", "47", "61", "72"]


def test_a_click_on_the_chart_filters(demo):
    slot = demo.page.get_by_role("button", name="Snapshot 5: 0 inserted, 2 updated, 0 deleted")
    slot.click()
    assert (demo.column("subject_id"), slot.get_attribute("aria-pressed")) == (["201", "202"], "true")
    demo.page.get_by_role("button", name="Snapshot 4:").click()
    assert demo.rows("Change", "subject_id") == [["−Deleted", "299"]]
    demo.page.click(".chip")
    assert demo.text("#tally") == "4 rows"
    assert demo.counts()["Updated"] == 4


def test_many_snapshots_share_the_charts_slots(show):
    inserts = "".join(f"INSERT INTO t VALUES ({n});" for n in range(64))
    viewer = show(f"CREATE TABLE t (n INT); {inserts}")
    assert (viewer.counts()["All snapshots"], viewer.counts()["Older snapshots"]) == (65, 15)
    viewer.page.get_by_role("button", name="Snapshots 3 to 4: 2 inserted").click()
    assert viewer.column("n") == ["1", "2"]


def test_search_covers_both_sides(demo):
    demo.page.keyboard.press("/")
    assert demo.focused() == "search"
    demo.search("WITHDRAWN")
    assert demo.column("subject_id") == ["103"]
    demo.search("154")
    assert (demo.column("subject_id"), demo.texts(".found")) == (["102"], ["154.0→69.9"])
    demo.search(".*(")
    assert demo.text("#tally").startswith("0 rows matching")
    assert demo.text(".nothing").startswith("Nothing in this view matches the search.")


def test_sorting_is_by_exact_value_with_missing_last(show):
    values = [2**60 + 1, 9, -(2**60), 10, 2**60, -(2**60) - 1]
    viewer = show(f"CREATE TABLE t AS SELECT unnest([NULL, {str(values)[1:]}::BIGINT[]) AS n")
    for expected in [[*sorted(values), "NULL"], [*sorted(values, reverse=True), "NULL"], ["NULL", *values]]:
        viewer.sort_by("n")
        assert viewer.column("n") == list(map(str, expected))


def test_the_view_survives_a_reload_and_the_back_button(demo):
    demo.choose("Inserted")
    demo.search("active")
    demo.sort_by("age")
    demo.page.click("#theme")
    demo.page.locator(".body .row").first.click()
    demo.page.reload()
    assert demo.column("age") == ["27", "27", "47", "61"]
    assert demo.page.input_value("#search") == "active"
    assert "202" in demo.text("#history:visible .identity")
    demo.page.go_back()
    demo.page.locator("#history").wait_for(state="hidden")
    demo.page.go_back()
    demo.page.get_by_role("heading", name="Updated rows").wait_for()


def test_a_rows_history_follows_its_key_through_a_reload_and_an_edit_of_the_key(show):
    viewer = show(
        """CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, 'x')) v(id, v);
           CREATE OR REPLACE TABLE t AS FROM (VALUES (2, 'x'), (1, 'b')) v(id, v);
           UPDATE t SET id = 5 WHERE id = 1; INSERT INTO t VALUES (1, 'other'); DELETE FROM t WHERE id = 5""",
        "key := 'id'",
    )
    viewer.page.locator(".body .row").first.click()
    assert viewer.texts("#history .badge") == ["−Deleted", "~Updated", "~Updated", "+Inserted"]
    assert viewer.texts("#history .pair dd") == ["1", "5", "a", "b"]
    viewer.page.locator("#history summary").first.click()
    viewer.page.locator("#history .facts").wait_for()
    assert viewer.texts("#history .facts dd") == ["5", "b"]
    viewer.page.get_by_label("Close row history").click()
    assert viewer.page.locator("#history").is_hidden()


ORDERS = """CREATE TABLE t AS FROM (VALUES (1, 'open'), (2, 'open')) v(id, status);
            UPDATE t SET status = 'closed' WHERE id = 1; UPDATE t SET status = status WHERE id = 1"""


def test_one_sided_and_unchanged_updates_are_marked(show):
    viewer = show(ORDERS, subject="FROM get_table_changes('t') WHERE status = 'closed'", fragment="side=old")
    assert viewer.rows("Change", "status") == [
        ["~Updatednew side only", "closed"],
        ["~Updatedno changed cells", "closed"],
    ]
    assert viewer.counts() == {
        "All changes": 2,
        "Updated": 2,
        "No changed cells": 1,
        "One-sided": 1,
        "All snapshots": 2,
    }
    assert viewer.texts(".changed") == []
    viewer.choose("One-sided")
    assert viewer.column("Snapshot") == ["2"]


def test_a_cut_page_says_so_and_counts_the_whole_range(show):
    viewer = show(ORDERS, "max_rows := 4")
    assert viewer.text("#cut").startswith("This page holds 2 of 4 changed rows. The rest are in snapshot 1.")
    assert (viewer.counts()["Inserted"], viewer.counts()["status"]) == ("0 of 2", 1)
    assert viewer.download().suggested_filename == "t-updated.csv"
    viewer.choose("All changes")
    assert viewer.download().suggested_filename == "t-all-partial.csv"
    viewer.choose("Inserted")
    assert viewer.text("#tally") == "0 of 2 rows on this page"
    assert "max_rows" in viewer.text(".nothing")


def test_with_no_key_the_key_filter_is_a_rowid_and_says_so(show):
    viewer = show(ORDERS, fragment="key=1")
    assert (viewer.texts(".chip bdi"), viewer.rows("Rowid", "id")) == (["Rowid 1"], [["1", "2"]])


def test_an_empty_range(show):
    viewer = show(ORDERS, "start_snapshot := '2999-01-01'")
    assert (viewer.texts("#scope span")[0], viewer.text(".nothing")) == ("No snapshots in range", "No rows here.")


def test_values_by_type(show):
    shown = {
        "1 / 3": "0.333333333333333",
        "100::DOUBLE": "100",
        "1e300": "1e+300",
        "0.1::FLOAT": "0.1",
        "9007199254740993": "9007199254740993",
        "12345678901234567890.120": "12345678901234567890.120",
        "TIMESTAMPTZ '2024-06-01 12:00:00.25+02'": "2024-06-01 10:00:00.25+00",
        "[TIMESTAMPTZ '2024-06-01 12:00:00+02']": "['2024-06-01 10:00:00+00']",
        "DATE '2024-02-29'": "2024-02-29",
        "'\\xAA'::BLOB": "\\xAA",
        "{'a': 1}": "{'a': 1}",
        "' a' || chr(10) || chr(8238)": "·a↵U+202E",
    }
    select = ", ".join(f"{value} AS c{i}" for i, value in enumerate(shown))
    viewer = show(f"SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t AS SELECT {select}")
    assert viewer.rows(*(f"c{i}" for i in range(len(shown)))) == [list(shown.values())]


def test_a_missing_value_is_no_text(show):
    viewer = show("CREATE TABLE t AS SELECT NULL::VARCHAR AS a, 'NULL' AS b, '' AS c, 'empty' AS d")
    marked = viewer.page.locator(".body .cell:not(.aside)").evaluate_all(
        "(cells) => cells.map((cell) => cell.querySelector('.missing')?.textContent ?? null)"
    )
    assert marked == ["NULL", None, "empty", None]
    assert viewer.style(".missing", "borderStyle") == "dashed"


def test_rounding_never_hides_a_change(show):
    viewer = show(
        "CREATE TABLE t AS SELECT 0.3::DOUBLE AS x; UPDATE t SET x = 0.1::DOUBLE + 0.2", fragment="part=cells"
    )
    assert viewer.rows("Old", "New") == [["0.3", str(0.1 + 0.2)]]


def test_the_changed_words_of_a_long_text_are_in_view_and_marked(show):
    text = "Seen at the clinic. " * 40 + "A {} headache since {}, treated at home."
    old, new = text.format("mild", "Monday"), text.format("severe", "Friday")
    viewer = show(f"CREATE TABLE t AS SELECT '{old}' AS note; UPDATE t SET note = '{new}'", fragment="part=cells")
    assert (viewer.texts("#grid del"), viewer.texts("#grid ins")) == (["mild", "Monday"], ["severe", "Friday"])
    viewer.page.locator(".body .row").click()
    assert viewer.texts("#history .pair dd") == [old, new]


def test_a_value_that_does_not_fit_shows_whole_on_hover(show):
    viewer = show("CREATE TABLE t AS SELECT repeat('word ', 40) || 'end' AS note, 'short' AS other")
    viewer.page.locator(".body .cell", has_text="word").hover()
    assert viewer.texts("#tooltip:visible") == ["word " * 40 + "end"]
    viewer.page.locator(".body .cell", has_text="short").hover()
    assert viewer.texts("#tooltip:visible") == []


def test_an_edit_to_a_column_that_was_dropped_later_stays(show):
    viewer = show(
        """CREATE TABLE t AS SELECT 1 AS id, 10 AS v, 7 AS w; UPDATE t SET v = 11; ALTER TABLE t DROP v;
           ALTER TABLE t RENAME w TO v; UPDATE t SET v = 8""",
        fragment="part=cells",
    )
    assert viewer.rows("Column", "Old", "New") == [["v_1", "10", "11"], ["v", "7", "8"]]
    viewer.choose("Updated")
    assert viewer.texts(".head .remark") == ["dropped"]


def test_a_column_that_left_and_came_back_is_one_column(show):
    viewer = show(
        """CREATE TABLE t AS SELECT 1 AS id, 10 AS v; UPDATE t SET v = 11; ALTER TABLE t DROP v;
           ALTER TABLE t ADD v INT DEFAULT 7; UPDATE t SET v = 8""",
        fragment="part=cells",
    )
    assert viewer.rows("Column", "Old", "New") == [["v", "10", "11"], ["v", "7", "8"]]
    viewer.choose("Updated")
    assert viewer.texts(".head .remark") == []


def test_a_codebooks_changes_are_schema_events_in_words(show, lake):
    viewer = show(
        """CREATE TABLE t AS SELECT 1 AS q;
           CALL set_codebook('t', {q: {value_labels: MAP {'1': 'Yes', '2': 'No'}, missing_range: ['90', '99']}});
           CALL set_codebook('t', {q: {value_labels: MAP {'1': 'Yes', '2': '<b>Never'}}});
           CALL set_codebook('t', {q: {missing_range: NULL}})""",
        fragment="part=schema&column=q",
    )
    assert viewer.column("Change") == ["Codebook changed"] * 3
    assert viewer.rows("Old", "New") == [
        ["", "value labels: 1 = “Yes”, 2 = “No”; missing range: 90 to 99"],
        ["value labels: 2 = “No”, 1 unchanged", "value labels: 2 = “<b>Never”, 1 unchanged"],
        ["missing range: 90 to 99", ""],
    ]
    events = lake.sql("SELECT old_value, new_value FROM table_schema_changes('t') WHERE column_name = 'q'").fetchall()
    assert [(row["old_value"] or None, row["new_value"] or None) for row in viewer.download_rows()] == events
    viewer.page.locator(".body .row").last.click()
    assert viewer.texts("#commit dd") == ["Codebook changed q missing range: 90 to 99→NULL"]


def test_a_snapshots_extra_info_tags_and_amendments(show):
    viewer = show(
        """BEGIN; CREATE TABLE t AS SELECT 1 AS id;
           CALL lake.set_commit_message('loader', 'Frist load', extra_info := 'ticket 12'); COMMIT;
           CALL tag_snapshot('interim');
           CALL set_snapshot_metadata('lake', commit_message := 'First load', overwrite := true,
                                      amended_by := 'data manager', reason := 'typo')"""
    )
    viewer.choose("First load")
    assert viewer.texts("#commit .tag") == ["interim"]
    extra, schema, amendment = viewer.texts("#commit dd")
    assert (extra, schema.split()) == ("ticket 12", ["Created", "main.t"])
    assert amendment.startswith("commit_message Frist load→First load by data manager") and amendment.endswith("typo")
    assert viewer.text("#findings summary") == "History check: 1 finding. amended (1)"


def test_a_gap_opens_the_findings_and_names_no_author(show):
    viewer = show(
        """CREATE TABLE t AS SELECT 1 AS v; UPDATE t SET v = 2;
           BEGIN; UPDATE t SET v = 3; CALL lake.set_commit_message('monitor', 'Third'); COMMIT;
           CALL ducklake_expire_snapshots('lake', versions := [2])""",
        "strict := false",
    )
    assert viewer.texts("#findings.warning li:visible")[0].startswith("Expired gap, snapshot 3: snapshot 2 has expired")
    assert "monitor" not in viewer.page.content()
    assert viewer.texts("#scope code") == ["strict: false"]


MARKUP = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>&amp;{script}{rows}'\"\\"


def test_text_is_only_ever_text(show):
    name, text = identifier(MARKUP), literal(MARKUP)
    viewer = show(
        f"""BEGIN; CREATE TABLE {name} AS SELECT {text} AS {name}, 'a' AS v;
            COMMENT ON TABLE {name} IS {text}; COMMENT ON COLUMN {name}.v IS {text}; COMMIT;
            BEGIN; UPDATE {name} SET v = {text}; CALL lake.set_commit_message({text}, {text}, extra_info := {text});
            COMMIT; CALL tag_snapshot({text})""",
        f"key := {text}, row_filter := {literal(f'v <> {text}')}",
        "part=all&snapshot=2",
        subject=name,
    )
    viewer.page.locator(".body .row").first.click()
    assert viewer.rows(MARKUP, "v", "Author", "Message") == [[MARKUP] * 4]
    for place in ["#title .label", ".head .label", "#commit .message", "#commit code", "#commit .tag", "#history .new"]:
        assert viewer.text(place) == MARKUP
    assert viewer.printed()[1][-2:] == [MARKUP] * 2
    assert viewer.texts("#filter-author option")[1] == viewer.text(".mark.tag bdi") == MARKUP
    for index in range(viewer.follow("").page.locator(".entry").count()):
        viewer.follow("theme=light").page.locator(".entry").nth(index).click()
        assert viewer.page.evaluate("[document.images.length, document.scripts.length]") == [0, 3]


def test_the_policy_allows_only_the_pages_own_script_and_style(viewer, demo_page, tmp_path):
    extra = "<script>document.title = 'ran'</script><style>#top { display: none }</style>"
    (tmp_path / "edited.html").write_text(demo_page.read_text().replace("</body>", f"{extra}</body>"))
    viewer.open(tmp_path / "edited.html")
    assert viewer.page.title() == "Changes to subjects" and viewer.page.locator("#top").is_visible()
    assert viewer.page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    assert len(viewer.errors) >= 3 and all("Content Security Policy" in error for error in viewer.errors)
    viewer.errors.clear()


def test_a_page_works_in_a_notebooks_sandboxed_frame(viewer, demo_page):
    viewer.page.set_content(framed(demo_page, 1000))
    frame = viewer.page.frame_locator("iframe")
    frame.locator(".entry", has_text="Inserted").click()
    assert frame.locator("#tally").text_content() == "7 rows"
    frame.locator("#slot-0").click()
    frame.locator(".body .row").first.click()
    assert frame.locator("#tally").text_content() == "6 rows" and frame.locator("#history").is_visible()


def test_csv_holds_the_view_with_both_images(demo):
    demo.search("withdrawn")
    rows = demo.download_rows()
    assert [(row["change_type"], row["subject_id"], row["status"], row["author"]) for row in rows] == [
        ("update_preimage", "103", "enrolled", "investigator"),
        ("update_postimage", "103", "withdrawn", "investigator"),
    ]
    demo.follow("part=cells&column=age")
    assert [(row["column_name"], row["old_value"], row["new_value"]) for row in demo.download_rows()] == [
        ("age", "27", "72")
    ]


def test_csv_keeps_formulas_as_text_and_numbers_exact(show):
    texts = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1"]
    values = ", ".join(map(literal, [*texts, 'é,"b"\nc']))
    viewer = show(f"""CREATE TABLE t AS SELECT unnest([{values}]) AS "=v", -1 / 3 AS x, '' AS e, NULL::INT AS n""")
    rows = viewer.download_rows()
    assert [row["'=v"] for row in rows] == [*(f"'{text}" for text in texts), 'é,"b"\nc']
    assert float(rows[0]["x"]) == -1 / 3
    assert viewer.download().path().read_bytes().count(b',"",,') == len(rows)


def test_light_dark_and_print(demo):
    light = demo.style("#top", "backgroundColor")
    demo.page.emulate_media(color_scheme="dark")
    assert light == "rgb(255, 255, 255)" != demo.style("#top", "backgroundColor")
    demo.page.click("#theme")
    assert demo.style("#top", "backgroundColor") == light
    demo.page.click("#theme")
    demo.page.emulate_media(media="print")
    demo.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert demo.style("#top", "backgroundColor") == light and demo.page.locator("#sidebar").is_hidden()
    assert demo.texts("#paper:visible .both")[:2] == ["154.0→69.9", "NULL→74.8"]


def test_a_long_wide_table_draws_what_is_in_view_and_keeps_its_key_there(show):
    others = ", ".join(f"range + {n} AS c{n}" for n in range(100))
    viewer = show(f"CREATE TABLE t AS SELECT {others}, -range AS id FROM range(1000)", "key := 'id'")
    viewer.page.focus("#grid")
    viewer.page.keyboard.press("Control+End")
    viewer.page.keyboard.press("End")
    assert viewer.rows("id", "c99")[-1] == ["-999", "1098"]
    assert viewer.page.locator(".cell").count() < 3000
    grid, key = (viewer.page.locator(selector).last.bounding_box() for selector in ["#grid", ".body .pinned.left"])
    assert key["x"] == grid["x"] and key["y"] + key["height"] <= grid["y"] + grid["height"]


def test_the_last_of_more_cells_than_a_browser_can_scroll_is_reached(show):
    names = [f"c{n}" for n in range(25)]
    create = f"CREATE TABLE t AS SELECT {', '.join(f'0 AS {name}' for name in names)} FROM range(10000)"
    update = f"UPDATE t SET {', '.join(f'{name} = 1' for name in names)}"
    viewer = show(f"{create}; {update}", "start_snapshot := 2, max_rows := 20000", "part=cells")
    viewer.page.locator("#grid").evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight)")
    last = viewer.page.locator('[aria-rowindex="250001"]')
    last.wait_for()  # the browser sends the scroll event with its next frame
    assert last.locator(".cell").all_text_contents()[:5] == ["9999", "c24", "0", "1", "2"]
    grid, row = viewer.page.locator("#grid").bounding_box(), last.bounding_box()
    assert abs(row["y"] + row["height"] - grid["y"] - grid["height"]) < 3

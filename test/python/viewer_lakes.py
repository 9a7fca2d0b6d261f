"""The histories that the viewer's tests review."""

from harness import Catalog, literal
from viewer_page import write_page

QUESTIONS = [f"q{n}" for n in range(1, 81)]


def page_of(history, folder, subject):
    with Catalog.new("parquet", folder).connect() as con:
        history(con)
        return write_page(con, folder / "page.html", subject)


def commit(con, author, message, sql):
    con.execute(f"BEGIN; {sql}; CALL lake.set_commit_message({literal(author)}, {literal(message)}); COMMIT")


def survey(con):
    """3,000 rows of 81 columns, in six daily commits by four authors. The third is tagged. Rowid is id less 1,000."""
    answers = ", ".join(f"(range + {n}) % 5 AS {name}" for n, name in enumerate(QUESTIONS))
    label = "COMMENT ON COLUMN t.q7 IS 'How often in the last four weeks has your health kept you from your usual work'"
    load = f"CREATE TABLE t AS SELECT range + 1000 AS id, {answers} FROM range(3000); {label}"
    commit(con, "loader", "First load", load)
    commit(con, "nurse", "Typing errors", "UPDATE t SET q7 = 777 WHERE id IN (1042, 2042)")
    commit(con, "monitor", "Source check", "UPDATE t SET q70 = 99 WHERE id IN (1042, 1043, 1044)")
    commit(con, "manager", "Duplicate of 1499", "DELETE FROM t WHERE id = 1500")
    commit(con, "monitor", "Second source check of the site's paper forms", "UPDATE t SET q7 = 8 WHERE id = 2042")
    commit(con, "nurse", "Late answers", "UPDATE t SET q1 = 11, q2 = 12 WHERE id IN (1042, 3000)")
    con.execute(
        """UPDATE __ducklake_metadata_lake.ducklake_snapshot
           SET snapshot_time = TIMESTAMPTZ '2025-03-01 09:30:00+00' + to_days(snapshot_id::INT - 1);
           CALL set_table_key('t', ['id']); CALL tag_snapshot('interim', version := 3)"""
    )


def study(con):
    """Three tables of one study, of which `notes` has no key. It is tagged and sealed at snapshot 2."""
    commit(
        con,
        "vendor",
        "First transfer",
        """CREATE TABLE dm AS FROM (VALUES ('S1', 54), ('S2', 61), ('S10', 47)) v(subject, age);
           CREATE TABLE lb AS FROM (VALUES ('S1', 1, 5.2), ('S1', 2, 5.5), ('S2', 1, 6.1)) v(subject, visit, glucose);
           CREATE TABLE notes AS FROM (VALUES ('S1', 'calm'), ('S2', 'S1')) v(subject, note);
           COMMENT ON TABLE dm IS 'Demographics'; COMMENT ON COLUMN lb.glucose IS 'Glucose (mmol/L)'""",
    )
    con.execute("CALL set_table_key('dm', ['subject']); CALL set_table_key('lb', ['subject', 'visit'])")
    commit(con, "monitor", "Source check", "UPDATE dm SET age = age + 1 WHERE subject IN ('S1', 'S10')")
    con.execute("CALL tag_snapshot('db-lock'); CALL seal_history(reason := 'Database lock', sealed_by := 'manager')")
    edits = "UPDATE lb SET glucose = 7.1 WHERE visit = 1; DELETE FROM notes WHERE subject = 'S1'"
    commit(con, "vendor", "Second transfer", edits)
    commit(con, "manager", "Amendment 1", "ALTER TABLE dm ADD arm VARCHAR")

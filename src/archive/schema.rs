//! Makes the archive's schema, and fills its lists of snapshots, names, columns and comments.

use crate::host::{Call, Error, ErrorKind, Memo, Result};
use crate::lake::archive::{self, COMMITS, Coverages, FORMAT, Mark, SCHEMA, SNAPSHOTS, TABLES};
use crate::lake::commit::{Outcome, Target, Writer};
use crate::lake::placeholders::escaped;
use crate::lake::{
    Attempt, Lake, Listing, Retry, SnapshotId, forget_open_archive_statistics, id_list, is_conflict, write_comment,
};
use crate::sources::archived::Record;
use crate::sql::{self, fill, join, literal, qualified};

/// `changes` is JSON text: under `default_order = 'desc'`, DuckLake cannot open a lake that has a map of lists.
const SNAPSHOT_COLUMNS: &str = "
    snapshot_id BIGINT, snapshot_time TIMESTAMPTZ, schema_version BIGINT, changes VARCHAR, author VARCHAR,
    commit_message VARCHAR, commit_extra_info VARCHAR, changes_made VARCHAR, next_catalog_id BIGINT, next_file_id BIGINT,
    by_archive BOOLEAN";

const TABLE_COLUMNS: [&str; 4] =
    ["table_id BIGINT", "table_name VARCHAR", "archived_through BIGINT", "missing VARCHAR"];

/// The last branch is the previous archiving's own commit, if that has expired.
const NEW_SNAPSHOTS: &str = "
    INSERT INTO {archived} BY NAME SELECT * REPLACE ({texts}) FROM (
        SELECT *, snapshot_id = {written_at} AS by_archive
        FROM (SELECT snapshot_id, snapshot_time, schema_version, to_json(changes)::VARCHAR AS changes
              FROM ducklake_snapshots({lake}) WHERE {new})
        JOIN (SELECT snapshot_id, next_catalog_id, next_file_id FROM {snapshots} WHERE {new}) USING (snapshot_id)
        LEFT JOIN (SELECT snapshot_id, author, commit_message, commit_extra_info, changes_made FROM {changes} WHERE {new})
        USING (snapshot_id)
        {lost}
    ) ORDER BY snapshot_id ASC";

/// Makes an empty archive. That takes a commit of its own, since DuckLake sets no option on an uncommitted schema.
pub struct Founder(pub Lake);

impl Writer for Founder {
    fn lake(&self) -> &Lake {
        &self.0
    }

    fn writes_archive(&self) -> bool {
        true
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let changed = self.0.mark()?.is_none();
        if changed {
            create(call, &self.0)?;
        }
        Ok(Outcome { changed, message: "Make the history archive".into(), targets: targets(), ..Outcome::default() })
    }
}

/// Every archiving changes the format table.
pub fn targets() -> Vec<Target> {
    vec![Target { schema: SCHEMA.into(), name: FORMAT.into() }]
}

pub(super) fn create(call: &Call, lake: &Lake) -> Result<()> {
    if let Some(own) = lake.schema_named(SCHEMA) {
        bail!(
            "the lake \"{}\" has a schema {own} that is no archive of lakeledger's, and the archive needs that name. Move \
             its tables to another schema, and drop it",
            lake.name
        );
    }
    call.db.execute(&format!("CREATE SCHEMA {}", qualified(&[&lake.name, SCHEMA])))?;
    let own = [
        (FORMAT, "version BIGINT".to_owned()),
        (SNAPSHOTS, SNAPSHOT_COLUMNS.to_owned()),
        (TABLES, TABLE_COLUMNS.join(", ")),
        (COMMITS, Record::COLUMNS.join(", ")),
    ];
    for (table, columns) in own.into_iter().chain(Listing::ALL.map(|listing| (listing.copy, listing.declaration()))) {
        call.db.execute(&format!("CREATE TABLE {} ({columns})", archive::table(&lake.name, table)))?;
    }
    call.db.execute(&format!("INSERT INTO {} VALUES ({})", archive::table(&lake.name, FORMAT), archive::VERSION))?;
    set_mark(call, lake, SnapshotId::ORIGIN)
}

/// Rows are inserted by position.
pub(super) fn refuse_reversed_columns(call: &Call, lake: &Lake) -> Result<()> {
    let first = format!("SELECT column_name FROM (DESCRIBE {}) LIMIT 1", archive::table(&lake.name, TABLES));
    if call.db.value::<String>(&first)? != "table_id" {
        bail!(
            "DuckLake lists the archive's columns out of order, as it does under default_order = 'desc'. RESET \
             default_order, and attach the lake again"
        );
    }
    Ok(())
}

pub(super) fn set_mark(call: &Call, lake: &Lake, through: SnapshotId) -> Result<()> {
    write_comment(call, "table", &archive::table(&lake.name, FORMAT), Some(&Mark::text(through)))
}

/// Turns inlining off for the archive. Inlined rows are not encrypted, and each kind of catalog holds other types whole.
pub fn keep_out_of_the_catalog(call: &Call, lake: &Lake) -> Result<()> {
    // An attach knows only the options that were set before it, or through it.
    static IS_SET: Memo<i64, ()> = Memo::new();
    if IS_SET.get(&call.db, lake.oid).is_none() {
        let set = format!(
            "CALL ducklake_set_option({}, 'data_inlining_row_limit', 0, schema := '{SCHEMA}')",
            literal(&lake.name)
        );
        commit_alone(call, &[set])?;
        IS_SET.keep(&call.db, lake.oid, ());
    }
    Ok(())
}

/// Runs DuckLake's own calls as one transaction, again if another writer was in its way.
pub fn commit_alone(call: &Call, statements: &[String]) -> Result<()> {
    let run =
        || statements.iter().map(String::as_str).chain(["COMMIT"]).try_for_each(|sql| call.db.execute(sql).map(drop));
    Retry::new().run(call, |_| match run() {
        Err(error) if is_conflict(&error) => Ok(Attempt::Lost(error)),
        done => done.map(Attempt::Won),
    })
}

/// For a writer that is about to add rows. If any had to be cleared, it must start again in a new transaction.
pub fn clear_statistics(call: &Call, lake: &Lake) -> Result<()> {
    if !call.args.flag("dry_run", false)? && forget_open_archive_statistics(call, lake)? {
        return Err(Error::of_kind(ErrorKind::Busy, "the archive's statistics had to be cleared first"));
    }
    Ok(())
}

/// Keeps the archive's own tables out of its lists.
pub(super) fn not_its_own(lake: &Lake) -> String {
    let own = lake.objects().iter().filter(|object| object.schema == SCHEMA && object.span.end.is_none());
    format!("object_id NOT IN {}", id_list(&own.map(|object| object.id.0).chain([-1]).collect::<Vec<_>>()))
}

/// Brings the lists up to the lake's head.
pub(super) fn list_news(call: &Call, lake: &Lake, mark: Mark) -> Result<()> {
    let (live, Mark { through, written_at }) = (lake.live(), mark);
    let texts = ["author", "commit_message", "commit_extra_info", "changes_made", "changes"];
    let lost = match through.next() == written_at && !live.has_snapshot(written_at)? {
        true => format!("UNION ALL BY NAME FROM {} WHERE snapshot_id = {written_at}", lake.archived_snapshots(mark)),
        false => String::new(),
    };
    let values: [(&str, &str); 8] = [
        ("archived", &archive::table(&lake.name, SNAPSHOTS)),
        ("texts", &join(texts.map(|name| format!("{} AS {name}", escaped(name))), ", ")),
        ("written_at", &written_at.to_string()),
        ("lake", &literal(&lake.name)),
        ("new", &format!("snapshot_id > {through} AND snapshot_id <= {}", lake.head)),
        ("snapshots", &lake.meta("ducklake_snapshot")),
        ("changes", &lake.meta("ducklake_snapshot_changes")),
        ("lost", &lost),
    ];
    call.db.execute(&fill(NEW_SNAPSHOTS, &values))?;
    // The catalog loses no row while the snapshot that the archive ends with, or its own, is there.
    let may_have_lost = through.0 >= 0 && !live.has_snapshot(through)? && !live.has_snapshot(mark.extend(through))?;
    for listing in Listing::ALL {
        let news = listing.news(&lake.home, &lake.name, mark, lake.head, may_have_lost, &not_its_own(lake));
        call.db.execute(&format!("INSERT INTO {} {news}", archive::table(&lake.name, listing.copy)))?;
    }
    Ok(())
}

pub(super) fn add_records(call: &Call, lake: &Lake, records: &[Record]) -> Result<()> {
    let mut rows: Vec<_> = records.iter().collect();
    rows.sort_by_key(|record| (record.snapshot, record.table));
    let rows = sql::rows(&Record::COLUMNS, &rows.into_iter().map(Record::values).collect::<Vec<_>>());
    call.db.execute(&format!("INSERT INTO {} FROM {rows}", archive::table(&lake.name, COMMITS))).map(drop)
}

/// It is written anew, so that reading it costs the same however often the lake has been archived.
pub(super) fn replace_coverages(call: &Call, lake: &Lake, coverages: &Coverages) -> Result<()> {
    let names = lake.last_names();
    let rows = coverages.iter().map(|(id, coverage)| {
        let name = names.get(id).map(|object| object.display_name());
        vec![(*id).into(), name.into(), coverage.reach.into(), coverage.holes_text().into()]
    });
    let (table, rows) = (archive::table(&lake.name, TABLES), sql::rows(&TABLE_COLUMNS, &rows.collect::<Vec<_>>()));
    call.db.execute(&format!("DELETE FROM {table}"))?;
    call.db
        .execute(&format!("INSERT INTO {table} SELECT * REPLACE ({} AS table_name) FROM {rows}", escaped("table_name")))
        .map(drop)
}

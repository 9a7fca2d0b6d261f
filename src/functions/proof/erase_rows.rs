//! `erase_rows(table, row_filter)`.

use crate::archive::expire::{Expiry, clean_up};
use crate::archive::with_replaced;
use crate::erase::{Found, FromArchive, FromTable, Subject, purge};
use crate::functions::archive::archive_history::{self, tables, with_all_tables};
use crate::host::{Call, Error, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::commit::{self, COMMIT, Declaration, Fields};
use crate::lake::edit::REASON;
use crate::lake::store::Erasure;
use crate::lake::{DUCKLAKE_NAME, Lake, SnapshotId, locate, with_archive};
use crate::sql::{join, literal};

pub const FUNCTION: Function = Function {
    name: "erase_rows",
    positional: &[Parameter::text("table"), Parameter::text("row_filter")],
    named: &[REASON, &[Parameter::flag("expire_tagged", false), Parameter::any("key")], COMMIT, DUCKLAKE_NAME],
    description: "Removes every version of each row that ever matched from the table, its history, the archive and the \
                  files. It archives the lake first, and expires the snapshots that held the rows. Seals stay true.",
    example: "FROM erase_rows('vitals', 'subject_id = 103', reason := 'Consent withdrawn', dry_run := true)",
    plan,
};

const COLUMNS: &[&str] = &[
    "table_name VARCHAR",
    "rows_erased BIGINT",
    "versions_erased BIGINT",
    "snapshots_expired BIGINT",
    "snapshot_ids BIGINT[]",
    "tags VARCHAR[]",
    "row_keys VARCHAR[]",
    "notes VARCHAR[]",
];

static FROM_TABLE: Declaration =
    Declaration { function: &FUNCTION, columns: &[], open: |call| Ok(Box::new(FromTable(subject(call)?))) };
static FROM_ARCHIVE: Declaration = Declaration { open: |call| Ok(Box::new(FromArchive(subject(call)?))), ..FROM_TABLE };

fn subject(call: &Call) -> Result<Subject> {
    call.begin()?;
    Subject::open(call, &locate(&with_archive(call), &call.args.required::<String>("table")?)?)
}

fn plan(call: &Call) -> Result<Plan> {
    call.args.required::<String>("row_filter")?;
    if !call.args.flag("dry_run", false)?
        && call.args.optional::<String>("reason")?.is_none_or(|text| text.trim().is_empty())
    {
        bail!(
            "an erasure cannot be undone, and the log must say why it was made. Give a reason, which does not name the person"
        );
    }
    let (lake, fields) = commit::admit(&with_all_tables(call)?, &FROM_TABLE)?;
    Ok(Plan::new(columns(COLUMNS), move |call| {
        // The other steps find the lake by its name alone.
        let mut call = with_all_tables(call)?;
        call.args.0.insert("ducklake_name", lake.name.as_str().into());
        run(&call, &lake, &fields).map(|row| Rows::values(vec![row]))
    }))
}

/// The snapshots from `first` up to the head, tagged or not, of which the call must allow the tagged.
fn expiry(call: &Call, lake: &Lake, first: SnapshotId, before: SnapshotId) -> Result<(Expiry, Vec<String>)> {
    let expiry = Expiry::of(lake, first..before)?;
    let tags: Vec<String> = expiry.snapshots.iter().flat_map(|(_, tags)| tags.clone()).collect();
    if !tags.is_empty() && !call.args.flag("expire_tagged", false)? && !call.args.flag("dry_run", false)? {
        bail!(
            "the snapshots with the tags {} hold the rows, and would have to expire. Pass expire_tagged := true. They stay \
             readable through table_at, without the rows",
            join(tags.iter().map(|tag| literal(tag)), ", ")
        );
    }
    Ok((expiry.despite_tags(), tags))
}

fn run(call: &Call, lake: &Lake, fields: &Fields) -> Result<Vec<Value>> {
    let own = subject(call)?;
    let (mut found, begun, name) = (own.find()?, own.unfinished(call)?, own.table.display_name());
    own.find_remains(&mut found)?;
    let row = |rows: i64, versions: i64, ids: Vec<SnapshotId>, tags: Vec<String>| -> Vec<Value> {
        let counts = [rows, versions, ids.len() as i64].map(Value::from);
        let lists = [ids.into(), tags.into(), found.keys.clone().into(), found.notes.clone().into()];
        [&[name.as_str().into()], &counts[..], &lists].concat()
    };
    let Some(since) = found.first.into_iter().chain(begun.as_ref().map(|begun| begun.first_snapshot)).min() else {
        return Ok(row(0, 0, Vec::new(), Vec::new()));
    };
    let (planned, tags) = expiry(call, &own.lake, own.first_to_expire(since)?, own.lake.head.next())?;
    if call.args.flag("dry_run", false)? {
        return Ok(row(found.rows, found.versions, planned.expiring(), tags));
    }
    call.db.log_stage(format_args!("{name}: erasing from the table and the archive"));
    let erasure = begin(call, lake, fields, &found, since, (begun.is_none(), &planned))?;
    let unfinished = |error: Error| error.during("the erasure has begun and is unfinished. Its next step failed");
    take_out(call, lake, fields).map_err(unfinished)?;
    call.db.log_stage(format_args!("{name}: erasing from the files"));
    let (expired, tags) = destroy(call, lake, fields, &erasure).map_err(unfinished)?;
    Ok(row(erasure.rows, erasure.versions, expired, tags))
}

/// Only a new erasure can check the archive of its own table first.
fn begin(
    call: &Call,
    lake: &Lake,
    fields: &Fields,
    found: &Found,
    since: SnapshotId,
    (is_new, planned): (bool, &Expiry),
) -> Result<Erasure> {
    archive_history::run(call, lake, fields)?;
    let own = subject(call)?;
    if is_new {
        planned.check(call, &own.lake, &own.tables(), false)?;
    }
    own.require_archived_rowids(call)?;
    own.begin(call, found, since)
}

/// Takes the rows out of the table and the archive.
fn take_out(call: &Call, lake: &Lake, fields: &Fields) -> Result<()> {
    commit::run(call, &FROM_TABLE, lake, fields)?;
    archive_history::run(call, lake, fields)?;
    commit::run(call, &FROM_ARCHIVE, lake, fields).map(drop)
}

/// Returns the snapshots that it expired, and their tags.
fn destroy(call: &Call, lake: &Lake, fields: &Fields, erasure: &Erasure) -> Result<(Vec<SnapshotId>, Vec<String>)> {
    let own = subject(call)?;
    purge::rewrite(call, own.lake.live(), &own.holders()?, fields)?;
    archive_history::run(call, lake, fields)?;
    let own = subject(call)?;
    let (holders, ids) = (own.holders()?, own.table_ids());
    let before = own.lake.mark()?.map_or(SnapshotId::ORIGIN, |mark| mark.through.next());
    let (expiry, tags) = expiry(call, &own.lake, own.first_to_expire(erasure.first_snapshot)?, before)?;
    let (lake, all) = tables(call)?;
    let mut others = with_replaced(&lake, &all);
    others.retain(|table| !ids.contains(&table.id));
    expiry.check(call, &lake, &others, false)?;
    let expired = expiry.run(call, &lake, "*")?.expiring();
    clean_up(call, &lake)?;
    purge::finish(call, &lake, &holders, erasure, before).map(|()| (expired, tags))
}

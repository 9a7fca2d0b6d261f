//! Makes a seal. It reads only what is new, and takes the rest from the seal before it.

use super::catalog;
use super::chain::{Key, Leaves, ROWS, Seal, seals};
use super::rows::{Adder, Walk};
use crate::archive::with_replaced;
use crate::history::History;
use crate::host::{Call, Result};
use crate::lake::log::{self, Entry};
use crate::lake::{Lake, Object, Range, SnapshotId, edit, store};

/// `tables` is asked again if another seal comes first. It gives a lake with its past, and whether those are all its tables.
pub fn seal(call: &Call, by: Option<String>, tables: impl Fn() -> Result<(Lake, Vec<Object>, bool)>) -> Result<Seal> {
    let subject = call.args.required::<Vec<String>>("tables")?.join(", ");
    loop {
        call.start_afresh()?;
        call.begin()?;
        call.work_in_utc()?;
        let (lake, tables, are_all) = tables()?;
        if let Some(erasure) = store::erasures(&lake)?.iter().find(|erasure| !erasure.is_finished) {
            bail!("an erasure from {} is unfinished. Run that call of erase_rows again first", erasure.table_name);
        }
        let (earlier, mut tables) = (seals(&lake)?, with_replaced(&lake, &tables));
        let editions = lake.editions()?;
        let is_theirs = |holder: &&Object| {
            are_all
                || editions
                    .iter()
                    .any(|own| own.holder.id == holder.id && tables.iter().any(|table| Some(table.id) == own.table))
        };
        tables.extend(lake.codebook_holders().filter(is_theirs).cloned().collect::<Vec<_>>());
        let tables = with_replaced(&lake, &tables);
        let last = earlier.last();
        let first = last.map_or(SnapshotId(0), |last| last.snapshot.next());
        let mut leaves = catalog::commits(&lake, first, &log::entries_of(&lake, "amended")?)?;
        leaves.extend(of_tables(call, &lake, &tables, &earlier)?);
        let seal = Seal {
            id: last.map_or(1, |last| last.id + 1),
            snapshot: lake.head,
            tables: (!are_all).then(|| tables.iter().map(|table| table.id).collect()),
            digest: Default::default(),
            entry: Entry { by: by.clone(), ..Entry::default() },
        };
        let erasures = store::erasures(&lake)?.len();
        let stored = edit::apply(call, &lake, |edit| {
            if seals(&edit.lake)?.len() != earlier.len() || store::erasures(&edit.lake)?.len() != erasures {
                return Ok(None);
            }
            let (mut seal, mut leaves) = (seal.clone(), leaves.clone());
            leaves.extend(catalog::log(&log::entries(&edit.lake, last.map_or(0, |last| last.entry.id - 1))?));
            seal.store(edit, &subject, last.map(|last| last.digest), &leaves, &lake);
            Ok(Some(seal))
        })?;
        if let Some(seal) = stored {
            return Ok(seal);
        }
    }
}

fn of_tables(call: &Call, lake: &Lake, tables: &[Object], earlier: &[Seal]) -> Result<Leaves> {
    let (mut leaves, mut ranges) = (Leaves::new(), Vec::new());
    let first_of = |table: &Object| earlier.iter().rfind(|seal| seal.covers(table.id)).map(|seal| seal.snapshot.next());
    let is_due = |table: &&Object| table.span.end.is_none_or(|end| Some(end) >= first_of(table));
    let tables: Vec<&Object> = tables.iter().filter(is_due).collect();
    lake.load_definitions(&tables.iter().map(|table| table.id).collect::<Vec<_>>())?;
    for table in tables {
        let mut start = first_of(table);
        leaves.extend(catalog::definitions(lake, table, start.unwrap_or(SnapshotId(0)))?);
        // If all that was sealed has been lost since, the table starts again with the rows that it has.
        if let Some(first) = start {
            start = lake.seen_by(std::slice::from_ref(table))?.snapshot_before(first)?.and(start);
        }
        ranges.push((table.clone(), Range { start, end: lake.head }));
    }
    let (all, adder) = (History::as_stored(call, lake, &ranges)?, Adder::new());
    for history in &all {
        lake.db.log_stage(format_args!("{}: sealing", history.table.display_name()));
        let (walk, id) = (Walk { history, all: &all }, Some(history.table.id));
        let hashed = walk.each(walk.start(), &history.steps()?, |hashes| {
            let found = adder.leaves(&lake.db, &hashes.sql)?.into_iter();
            leaves.extend(found.map(|(step, (hash, _))| (Key::new(ROWS, step.0, id), hash)));
            Ok(())
        });
        hashed.map_err(history.named())?;
    }
    Ok(leaves)
}

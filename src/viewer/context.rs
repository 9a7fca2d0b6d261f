//! What the catalog knows about the tables: their names, commits, schema events and findings.

use super::report::{Finding, Report, SchemaEvent, Table, utc};
use crate::history::{Touched, check};
use crate::host::Result;
use crate::lake::{Comment, Lake, Object, Range, SnapshotId, store};

pub fn name_tables(touched: &[Touched]) -> Result<Vec<Table>> {
    let short = |table: &Object| if table.schema == "main" { table.name.clone() } else { table.display_name() };
    let mut tables = Vec::<Table>::new();
    // Of several that had one name, the last keeps it.
    for Touched { history, .. } in touched.iter().rev() {
        let (table, mut name) = (&history.table, short(&history.table));
        if tables.iter().any(|later| later.name.as_ref() == Some(&name)) {
            name = format!("{name} (from snapshot {})", table.span.begin);
        }
        let is_label = |comment: &Comment| comment.column.is_none() && comment.span.contains(history.range.end);
        let label = history.lake.comments(&[table.id])?.into_iter().find(is_label).map(|comment| comment.text);
        tables.push(Table { name: Some(name), full_name: Some(table.display_name()), label, ..Table::default() });
    }
    tables.reverse();
    Ok(tables)
}

/// Lists each snapshot that changed a table's rows or schema, with who made it and why.
pub fn describe(touched: &[Touched], report: &mut Report) -> Result<()> {
    for (table, Touched { history, steps }) in touched.iter().enumerate() {
        for step in steps {
            let snapshot = step.snapshot.id.0;
            let events = history.schema_events(step)?;
            if step.structural || !events.is_empty() {
                report.tables[table].commit(snapshot);
            }
            if let Some(commit) = report.tables[table].commits.get_mut(&snapshot) {
                commit.blurred = step.blur.is_some();
            }
            for event in events {
                let (change, column, old, new) = (event.change, event.column, event.old, event.new);
                report.schema.push(SchemaEvent { table, snapshot, change, column, old, new });
            }
        }
    }
    report.schema.sort_by_key(|event| event.snapshot);
    for (index, table) in report.tables.iter().enumerate() {
        for id in table.commits.keys() {
            report.snapshots.entry(*id).or_default();
        }
        let (Some(own), Some(&first), Some(&last)) =
            (touched.get(index), table.commits.keys().next(), table.commits.keys().next_back())
        else {
            continue;
        };
        for known in own.history.lake.snapshots(SnapshotId(first), SnapshotId(last))?.iter() {
            let Some(commit) = table.commits.get(&known.id.0) else { continue };
            let snapshot = report.snapshots.entry(known.id.0).or_default();
            snapshot.time = Some(utc(known.time));
            // Nobody is named for changes that may be another commit's.
            if !commit.blurred {
                snapshot.credit(known);
            }
        }
    }
    Ok(())
}

pub fn check(lake: &Lake, range: Range, touched: &[Touched], report: &mut Report) -> Result<()> {
    let mut add = |table, found: check::Finding| {
        report.findings.push(Finding {
            table,
            snapshot: found.snapshot.0,
            finding: found.finding,
            detail: found.detail,
        });
    };
    if let Some(first) = touched.first() {
        let tables: Vec<&Object> = touched.iter().map(|own| &own.history.table).collect();
        let (options, amendments) = (first.history.options.unrestricted(), store::amendments(lake)?);
        for (index, (_, found)) in
            check::findings(lake, &tables, range, &options, &amendments, false)?.into_iter().enumerate()
        {
            found.into_iter().for_each(|found| add(Some(index), found));
        }
        for (name, found) in check::unfinished_erasures(lake)? {
            if let Some(index) = tables.iter().rposition(|table| table.display_name() == name) {
                add(Some(index), found);
            }
        }
    }
    check::expired_tags(lake, range)?.into_iter().for_each(|found| add(None, found));
    Ok(())
}

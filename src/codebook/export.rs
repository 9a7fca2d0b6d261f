//! Writes tables to files with their labels: all of them, or none.

use chrono::{DateTime, Utc};

use super::{lineage, source};
use crate::formats::labels::{Labels, USER_MISSING};
use crate::formats::output::Output;
use crate::formats::selection::Selection;
use crate::formats::{Export, Format, Written};
use crate::history::{History, Options, stored_key};
use crate::host::{Call, File, Result};
use crate::lake::{Lake, Location, Object, ObjectKind, Range, SnapshotId, Version};
use crate::sql::join;

pub struct Item {
    pub path: String,
    pub labels: Labels,
    rows: Selection,
    time: DateTime<Utc>,
}

impl Item {
    /// A table or a query as it is now, in its own order.
    pub fn current(call: &Call, text: &str, location: Option<Location>, path: String) -> Result<Self> {
        let rows = source::table_or_query(call, text)?;
        let table = location
            .as_ref()
            .and_then(|own| Some((&own.lake, own.object().filter(|own| own.kind == ObjectKind::Table)?)));
        let key = table.map(|(lake, table)| stored_key(lake, table)).transpose()?.into_iter().flatten();
        let names: Vec<String> = rows.columns.iter().map(|(name, _)| name.clone()).collect();
        let labels =
            Labels { key: key.map(|column| column.name).collect(), ..lineage::trace(call, &rows.query, &names, true)? };
        Ok(Self { path, labels, rows, time: Utc::now() })
    }

    /// A version of a table, which always gives the same bytes: in order of key or else of rowid, and dated as its snapshot.
    pub fn version(call: &Call, lake: &Lake, table: &Object, at: SnapshotId, path: String) -> Result<Self> {
        let name = lake.sql_name(table);
        let mut labels = source::labels(call, &source::table_at(call, &name, &Version::Id(at))?)?;
        let options = Options { key: Some(Vec::new()), ..Options::of(call)? };
        let history = History::open(lake, table.clone(), Range { start: Some(at), end: at }, options)?;
        history.check_times(&call.args)?;
        let (columns, latest) = (history.columns_at(at)?, lake.last_names().get(&table.id).copied().unwrap_or(table));
        let key = stored_key(lake, latest)?.into_iter().map(|part| columns.iter().position(|own| own.id == part.id));
        let key = key.collect::<Option<Vec<_>>>().unwrap_or_default();
        labels.key = key.iter().map(|&at| columns[at].name.clone()).collect();
        // Rowids can repeat, and an archive may change those of a table that has a key.
        let values = (0..columns.len()).filter(|&at| !columns[at].is("VARIANT")).map(|at| format!("c{at}"));
        let first: Vec<String> =
            if key.is_empty() { vec!["rid".into()] } else { key.iter().map(|at| format!("c{at}")).collect() };
        let order = |value: String| format!("{value} ASC NULLS FIRST");
        let rows = format!(
            "({}) stored(rid, {})",
            history.rows_at(at, false)?,
            join((0..columns.len()).map(|at| format!("c{at}")), ", ")
        );
        let repeats = call
            .db
            .query_files(&format!("SELECT 1 FROM {rows} GROUP BY {} HAVING count(*) > 1 LIMIT 1", first.join(", ")))?;
        let order = join(first.into_iter().chain(values.filter(|_| !repeats.is_empty())).map(order), ", ");
        let select = columns.iter().enumerate().map(|(at, own)| format!("c{at} AS {}", crate::sql::ident(&own.name)));
        let query = format!("SELECT {} FROM (FROM {rows} ORDER BY {order})", join(select, ", "));
        let time = lake.snapshots(at, at)?.first().and_then(|own| DateTime::from_timestamp_micros(own.time));
        Ok(Self { path, labels, rows: Selection::new(&call.db, query)?, time: time.unwrap_or_default() })
    }
}

pub fn write(call: &Call, format: &dyn Format, items: &[Item], overwrite: bool) -> Result<Vec<Written>> {
    let mut outputs = Vec::new();
    for Item { path, .. } in items {
        if File::open_if_present(&call.db, path)?.is_some() && !overwrite {
            bail!("{path} exists. Pass overwrite := true to replace it");
        }
        outputs.push(Output::new(&call.db, path)?.held());
    }
    let write = |item: &Item, output: &Output| {
        call.db.log_stage(format_args!("{}: writing", item.path));
        let written = format.write(call, &Export { rows: &item.rows, labels: &item.labels, output, time: item.time });
        // What the query lost of the files that it reads.
        let lost = item.labels.notes.iter().filter(|note| !note.starts_with(USER_MISSING)).cloned();
        let written = written.map(|own| Written { notes: lost.chain(own.notes).collect(), ..own });
        written.map_err(|error| {
            if items.len() > 1 { error.during(format!("nothing was written, because of {}", item.path)) } else { error }
        })
    };
    if items.len() > 1 && outputs.iter().any(Output::is_in_place) {
        items.iter().try_for_each(|item| write(item, &Output::rehearsal(&item.path)).map(drop))?;
    }
    let written = items.iter().zip(&outputs).map(|(item, output)| write(item, output)).collect::<Result<_>>()?;
    outputs.iter().try_for_each(Output::publish).map(|()| written)
}

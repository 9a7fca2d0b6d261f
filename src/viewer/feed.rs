//! The changes in a user's query over a feed, paired by snapshot and rowid and compared as the engine compares.

use super::report::{Column, Report};
use super::rows::{Compared, is_zoned};
use crate::diff::{Field, both_blank, differs};
use crate::history::{History, Options};
use crate::host::{Call, Result, ResultColumn, Value};
use crate::lake::default_lake;
use crate::sql::types::describe_as_text;
use crate::sql::{Fragment, fill, join, nearest, same_name};

const FEED_COLUMNS: [&str; 3] = ["snapshot_id", "rowid", "change_type"];

/// Run once, since a query may answer differently each time.
const STAGE: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_feed AS
    SELECT * FROM (
        SELECT c{snapshot_id}::BIGINT AS step, c{rowid}::BIGINT AS rid, c{change_type}::VARCHAR AS image{values}
        FROM {query} feed({aliases})
    ) WHERE step IS NULL OR step BETWEEN {start} AND {end}";

const FIRST_FAULT: &str = "
    SELECT step, rid, image FROM temp.lakeledger_feed GROUP BY 1, 2, 3
    HAVING count(*) > 1 OR step IS NULL OR rid IS NULL
        OR coalesce(image, '') NOT IN ('insert', 'delete', 'update_preimage', 'update_postimage')
    ORDER BY 1 ASC, 2 ASC LIMIT 1";

const PAIRS: &str = "
    SELECT *, CASE WHEN has_old AND has_new THEN list_filter([{changed}]::INTEGER[], lambda slot: slot IS NOT NULL)
                   ELSE [] END AS changed
    FROM (
        SELECT coalesce(n.step, o.step) AS step, coalesce(n.rid, o.rid) AS rid,
               split_part(coalesce(n.image, o.image), '_', 1) AS kind,
               o.step IS NOT NULL AS has_old, n.step IS NOT NULL AS has_new{values}
        FROM (FROM temp.lakeledger_feed WHERE image IN ('delete', 'update_preimage')) o
        FULL JOIN (FROM temp.lakeledger_feed WHERE image IN ('insert', 'update_postimage')) n
          ON o.step = n.step AND o.rid = n.rid AND replace(o.image, 'preimage', 'postimage') = n.image
    )";

pub struct Feed {
    query: Fragment,
    /// The positions of [`FEED_COLUMNS`] in the query.
    own: [usize; 3],
    /// The other columns, with their positions.
    data: Vec<(usize, ResultColumn)>,
    key: Option<Vec<String>>,
    nan_is_null: bool,
}

impl Feed {
    pub fn open(call: &Call, query: Fragment, options: &Options) -> Result<Self> {
        for name in ["columns", "exclude", "row_filter", "strict", "tolerance", "relative_tolerance", "blank_is_null"] {
            if call.args.optional::<Value>(name)?.is_some() {
                bail!("{name} does not apply to a query. Pass it to get_table_changes inside the query");
            }
        }
        let described =
            describe_as_text(&call.db, &format!("FROM {query}")).map_err(|error| error.during("the query"))?;
        let all: Vec<_> = described.into_iter().map(|(name, sql_type)| ResultColumn::new(name, sql_type)).collect();
        let [Some(snapshot), Some(rowid), Some(change)] =
            FEED_COLUMNS.map(|name| all.iter().position(|column| same_name(&column.name, name)))
        else {
            bail!("the query is no change feed: it must keep snapshot_id, rowid and change_type from get_table_changes")
        };
        let own = [snapshot, rowid, change];
        let data: Vec<_> = all.into_iter().enumerate().filter(|(at, _)| !own.contains(at)).collect();
        let names = || data.iter().map(|(_, column)| &column.name);
        if let Some(part) = options.key.iter().flatten().find(|part| !names().any(|name| same_name(name, part))) {
            bail!("key names \"{part}\", and the query has no such column.{}", nearest(part, names()));
        }
        Ok(Self { query, own, data, key: options.key.clone(), nan_is_null: options.nan_is_null })
    }

    /// Also gives the report's one table its columns.
    pub fn compared(&self, call: &Call, history: Option<&History>, report: &mut Report) -> Result<Compared> {
        self.stage(call, history)?;
        report.options.push(("query", self.query.text().to_owned()));
        report.tables[0].columns = self.columns(history);
        let changed = self.data.iter().enumerate().map(|(slot, (_, ResultColumn { sql_type, .. }))| {
            let (old, new) = (format!("o{slot}"), format!("n{slot}"));
            let blank = both_blank(&old, sql_type, &new, sql_type).filter(|_| self.nan_is_null);
            let differs = differs(&old, sql_type, &new, sql_type);
            format!("CASE WHEN {differs} AND NOT {} THEN {slot} END", blank.as_deref().unwrap_or("false"))
        });
        let values = (0..self.data.len()).map(|slot| format!(", o.v{slot} AS o{slot}, n.v{slot} AS n{slot}"));
        Ok(Compared {
            table: 0,
            sql: fill(PAIRS, &[("changed", &join(changed, ", ")), ("values", &join(values, ""))]),
            places: (0..self.data.len()).map(Some).collect(),
            zoned: self.data.iter().any(|(_, column)| is_zoned(&column.sql_type)),
            rows: call.db.value("SELECT count(*) FROM temp.lakeledger_feed")?,
            is_small: false,
        })
    }

    /// The table lends its labels by name, and its stored key if the query kept all of it.
    fn columns(&self, history: Option<&History>) -> Vec<Column> {
        let (fields, stored) = history.map_or((&[][..], &[][..]), |known| (&known.fields.shown, &known.fields.key));
        let is_kept = |field: &Field| self.data.iter().any(|(_, column)| same_name(&column.name, &field.column.name));
        let stored = stored.iter().all(is_kept).then(|| stored.iter().map(|field| field.column.name.clone()).collect());
        let key: Vec<String> = self.key.clone().or(stored).unwrap_or_default();
        let column = |(_, ResultColumn { name, sql_type }): &(usize, ResultColumn)| Column {
            label: fields
                .iter()
                .find(|field| same_name(&field.column.name, name))
                .and_then(|field| field.label.clone()),
            key: key.iter().any(|part| same_name(part, name)),
            ..Column::new(name.clone(), sql_type.clone())
        };
        self.data.iter().map(column).collect()
    }

    fn stage(&self, call: &Call, history: Option<&History>) -> Result<()> {
        let is_given = |name| call.args.optional::<Value>(name).map(|bound| bound.is_some());
        let (mut start, mut end) = (0, i64::MAX);
        if is_given("start_snapshot")? || is_given("end_snapshot")? || is_given("after")? {
            let range = history.map_or_else(|| default_lake(call)?.range(&call.args), |history| Ok(history.range))?;
            (start, end) = (range.start.map_or(0, |start| start.0), range.end.0);
        }
        let [snapshot, rowid, change] = self.own.map(|at| at.to_string());
        let values = self.data.iter().enumerate().map(|(slot, (at, _))| format!(", c{at} AS v{slot}"));
        let aliases = (0..self.data.len() + self.own.len()).map(|at| format!("c{at}"));
        let stage = fill(
            STAGE,
            &[
                ("snapshot_id", &snapshot),
                ("rowid", &rowid),
                ("change_type", &change),
                ("values", &join(values, "")),
                ("query", &self.query.to_string()),
                ("aliases", &join(aliases, ", ")),
                ("start", &start.to_string()),
                ("end", &end.to_string()),
            ],
        );
        call.db.execute(&stage).map_err(|error| error.during("the query"))?;
        let Some(fault) = call.db.query(FIRST_FAULT)?.pop() else { return Ok(()) };
        let (Some::<i64>(snapshot), Some::<i64>(rowid), Some::<String>(image)) =
            (fault.get(0)?, fault.get(1)?, fault.get(2)?)
        else {
            bail!("the query has a row whose snapshot_id, rowid or change_type is NULL. Filter such rows out")
        };
        if !["insert", "delete", "update_preimage", "update_postimage"].contains(&image.as_str()) {
            bail!("the query has the change_type '{image}', which no feed has. Build it on get_table_changes");
        }
        bail!(
            "the query has more than one {image} of rowid {rowid} in snapshot {snapshot}, so its rows cannot be \
             paired. Remove the join or union that repeats them, or pass the table's name with key :="
        )
    }
}

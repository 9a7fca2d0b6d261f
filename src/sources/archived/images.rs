//! One side of some archived commits, as it is stored.

use std::any::Any;
use std::collections::{HashMap, HashSet};

use super::coding::{decode, is_float, signed};
use super::record::{PairedBy, Record};
use crate::diff::{Missing, Side, Source, convert, no_images};
use crate::host::Result;
use crate::lake::{Lake, ObjectId, Reading, SnapshotId, archive, id_list};
use crate::sql::{Column, ColumnId, Rel, Shape, ident, join, same_name};

pub(super) struct Images {
    pub lake: Lake,
    /// The table whose columns are asked for. Earlier records may be of those that it replaced.
    pub table: ObjectId,
    pub side: Side,
    /// In order.
    pub records: Vec<Record>,
    pub step: Option<SnapshotId>,
    /// Whether `merged` holds each row's [`LOCATOR`].
    pub locates: bool,
}

/// Tells a stored row from all others in the archive, for as long as its file lasts.
pub const LOCATOR: &str = "(filename || ':' || file_row_number)";

/// Records that one scan reads.
struct Run<'a> {
    records: Vec<&'a Record>,
    /// The value of each wanted column.
    values: Vec<String>,
    /// Whether each is stored in just that form.
    as_stored: bool,
}

/// No column has an id so high, so one that is given it is in no stored row.
const ABSENT: i64 = 1 << 40;
/// A longer list of snapshots is a whole version's, which leaves none out.
const MAX_LISTED: usize = 2_000;

/// `column`, of a table that `began` with the columns with which another `left`, under that one's ids and defaults.
fn as_in_replaced(column: &Column, began: &[Column], left: &[Column]) -> Column {
    let first = began.iter().find(|first| first.id == column.id);
    let pair = first.and_then(|first| Some((first, left.iter().find(|last| same_name(&last.name, &first.name))?)));
    let (began, left) = pair.map_or((&[][..], &[][..]), |(first, last)| (first.children(), last.children()));
    let child = |child: &Column| as_in_replaced(child, began, left);
    let shape = match &column.shape {
        Shape::Plain(_) => column.shape.clone(),
        Shape::Struct(fields) => Shape::Struct(fields.iter().map(child).collect()),
        Shape::List(element) => Shape::List(Box::new(child(element))),
        Shape::Map(pair) => Shape::Map(Box::new(pair.each_ref().map(child))),
    };
    match pair {
        Some((_, last)) => {
            Column { id: last.id, initial_default: last.initial_default.clone(), shape, ..column.clone() }
        }
        None => Column { id: ColumnId(column.id.0 | ABSENT), shape, ..column.clone() },
    }
}

impl Images {
    fn runs(&self, columns: &[&Column]) -> Result<Vec<Run<'_>>> {
        let tables = self.records.iter().flat_map(|record| record.replaced.into_iter().chain([record.table]));
        let histories = self.lake.column_histories(&Vec::from_iter(tables.collect::<HashSet<_>>()))?;
        let changes: HashMap<_, _> = histories.iter().map(|(id, history)| (*id, history.changes())).collect();
        let mut wanted = HashMap::from([(self.table, columns.iter().copied().cloned().collect::<Vec<_>>())]);
        let has_signs = self.records.iter().any(|record| record.has_negative_zeros);
        let (mut runs, mut last) = (Vec::<Run>::new(), None);
        for record in self.records.iter().rev() {
            if let Some((replaced, own)) = record.replaced.zip(wanted.get(&record.table)) {
                let (began, left) =
                    (histories[&record.table].at(record.snapshot)?, histories[&replaced].at(record.previous)?);
                wanted.insert(replaced, own.iter().map(|column| as_in_replaced(column, &began, &left)).collect());
            }
            if record.rows(self.side) == 0 {
                continue;
            }
            let (table, at) = record.shape(self.side);
            let form = Some((table, changes[&table].partition_point(|&change| change <= at)));
            let (values, as_stored) = match (runs.last(), wanted.get(&table)) {
                (Some(run), _) if form == last => (run.values.clone(), run.as_stored),
                (_, Some(wanted)) => self.values(&histories[&table].at(at)?, wanted, has_signs),
                (_, None) => bail!("the archive does not say how the table with id {table} led to this one"),
            };
            let joins = |run: &&mut Run| {
                let next = run.records[0];
                run.values == values && next.rows_in == record.rows_in && next.is_base == record.is_base
            };
            match runs.last_mut().filter(joins) {
                Some(run) => run.records.push(record),
                None => runs.push(Run { records: vec![record], values, as_stored }),
            }
            last = form;
        }
        Ok(runs)
    }

    fn values(&self, stored: &[Column], wanted: &[Column], has_signs: bool) -> (Vec<String>, bool) {
        let stored: HashMap<_, _> = stored.iter().map(|column| (column.id, column)).collect();
        let value = |to: &Column| match stored.get(&to.id) {
            Some(from) => {
                let name = format!("{}_{}", self.side.word(), from.name);
                let value = if has_signs && is_float(from) { signed(&name) } else { decode(&ident(&name), from) };
                convert(&value, from, to, Missing::Default)
            }
            None => to.initial_value(),
        };
        let as_stored = wanted.iter().all(|to| stored.get(&to.id).is_some_and(|from| from.shape == to.shape));
        (wanted.iter().map(value).collect(), as_stored)
    }

    /// `FROM` and `WHERE` for the stored rows of some records, latest first.
    fn rows(&self, records: &[&Record]) -> String {
        let (first, last) = (records[records.len() - 1], records[0]);
        let mut tables: Vec<_> = records.iter().map(|record| record.table).collect();
        tables.dedup();
        let mut sql = format!(
            "FROM {} WHERE snapshot_id BETWEEN {} AND {} AND table_id IN {} AND is_base = {}",
            archive::table(&self.lake.name, first.rows_in.as_deref().unwrap_or_default()),
            first.snapshot,
            last.snapshot,
            id_list(&tables),
            first.is_base
        );
        if (2..=MAX_LISTED).contains(&records.len()) {
            let listed: Vec<_> = records.iter().map(|record| record.snapshot).collect();
            sql += &format!(" AND list_contains([{}]::BIGINT[], snapshot_id)", join(listed, ", "));
        }
        sql
    }

    fn step(&self) -> String {
        self.step.map_or("snapshot_id".into(), |step| format!("{step}::BIGINT"))
    }

    /// Whether every row of this side that has a partner by rowid in `new` is stored beside it.
    fn is_paired_with(&self, new: &Self) -> bool {
        let paired = |record: &Record| record.paired_by == PairedBy::Rowid || record.added == 0 || record.removed == 0;
        self.records.iter().chain(&new.records).all(|record| paired(record) && !record.is_base)
    }
}

fn named(prefix: &str, columns: &[&Column], values: &[String]) -> String {
    join(columns.iter().zip(values).map(|(column, value)| format!(", {value} AS {prefix}{}", column.id)), "")
}

impl Source for Images {
    fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel> {
        let (step, rid) = (self.step(), format!("rowid_{}", self.side.word()));
        let merged = if self.locates { LOCATOR } else { "0" };
        let only = match self.lake.reads() {
            Reading::Only(listed) => {
                format!(" AND {LOCATOR} IN (SELECT locator FROM {listed} WHERE side = '{}')", self.side.word())
            }
            _ => String::new(),
        };
        let scan = |run: Run| {
            let (values, rows) = (named("c", columns, &run.values), self.rows(&run.records));
            format!(
                "SELECT {step} AS step, {rid} AS rid, {merged} AS merged{values} {rows} AND {rid} IS NOT NULL{only}"
            )
        };
        let scans = join(self.runs(columns)?.into_iter().map(scan), "\nUNION ALL\n");
        Ok(if scans.is_empty() { no_images(name, columns) } else { Rel::new(name, scans) })
    }

    fn most_rows(&self) -> Option<i64> {
        Some(self.records.iter().map(|record| record.rows(self.side)).sum())
    }

    fn has_sound_rowids(&self, _side: Side) -> Result<bool> {
        Ok(self.is_paired_with(self) && self.records.iter().all(|record| record.rowid_doubt.is_none()))
    }

    fn unchanged_in(&self, new: &dyn Source, columns: &[ColumnId]) -> Result<HashSet<ColumnId>> {
        let new = (new as &dyn Any).downcast_ref::<Self>().filter(|new| self.is_paired_with(new));
        let Some(new) = new else { return Ok(HashSet::new()) };
        let changed: HashSet<_> = new.records.iter().flat_map(|record| &record.changed).collect();
        Ok(columns.iter().filter(|id| !changed.contains(id)).copied().collect())
    }

    fn pairs_with(&self, new: &dyn Source, [had, has]: [&[&Column]; 2]) -> Result<Option<String>> {
        let new = (new as &dyn Any).downcast_ref::<Self>().filter(|new| self.is_paired_with(new));
        let Some(new) = new else { return Ok(None) };
        let (Ok([old_run]), Ok([new_run])) =
            (<[Run; 1]>::try_from(self.runs(had)?), <[Run; 1]>::try_from(new.runs(has)?))
        else {
            return Ok(None);
        };
        // Any other would give a row that lacks one side the defaults on that side.
        if !(old_run.as_stored && new_run.as_stored && old_run.records[0].rows_in == new_run.records[0].rows_in) {
            return Ok(None);
        }
        let mut records = [old_run.records, new_run.records].concat();
        records.sort_by_key(|record| std::cmp::Reverse(record.snapshot));
        records.dedup_by_key(|record| record.snapshot);
        // Of several commits, only one may have rows on a side.
        let step = if self.step == new.step { self.step() } else { "snapshot_id".into() };
        let (old, new) = (named("o", had, &old_run.values), named("n", has, &new_run.values));
        Ok(Some(format!("SELECT {step} AS step, rowid_old, rowid_new{old}{new} {}", self.rows(&records))))
    }
}

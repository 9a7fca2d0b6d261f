//! A view's rows at two versions, paired by key.

use std::collections::HashSet;
use std::sync::Arc;

use super::Options;
use crate::diff::{
    Batch, ChangeTypes, Field, Fields, Matching, Pairing, Pairs, Replacement, Side, Slot, Source, Thread, probe,
};
use crate::host::Result;
use crate::lake::{Column, Lake, Location, Object, ObjectKind, Snapshot, SnapshotId};
use crate::sources::Query;
use crate::sql::{lex, same_name};

pub struct ViewDiff {
    pub fields: Fields,
    lake: Lake,
    view: Object,
    versions: [Version; 2],
    strict: bool,
}

struct Version {
    at: SnapshotId,
    source: Arc<dyn Source>,
    columns: Vec<(Thread, Column)>,
}

impl ViewDiff {
    pub fn open(location: &Location, from: SnapshotId, to: SnapshotId, options: &Options) -> Result<Self> {
        let lake = location.lake.clone();
        let Some(view) = location.object().or(location.object_at(to)).cloned() else {
            bail!("the view does not exist")
        };
        let name = view.display_name();
        if options.key.as_ref().is_none_or(Vec::is_empty) {
            bail!("{name} is a view, and a view has no rowids. Pass key := ['column'] to say how its rows match");
        }
        let lineage = lake.lineage(&view);
        let read = |at: SnapshotId, known: &[(Thread, Column)]| -> Result<Version> {
            let Some(then) = lineage.iter().find(|earlier| earlier.span.contains(at)) else {
                bail!("the view {name} did not exist at snapshot {at}. Choose a version from list_table_snapshots")
            };
            if !lake.live().has_snapshot(at)? {
                bail!(
                    "snapshot {at} has expired, and the archive has tables, not views. Compare the tables that {name} reads"
                );
            }
            let source = Query::new(&lake.db, format!("FROM {} AT (VERSION => {at})", lake.sql_name(then)))?;
            let thread = |(index, column): (usize, &Column)| {
                let namesake = known.iter().find(|(_, other)| same_name(&other.name, &column.name));
                (namesake.map_or(Thread(known.len() + index), |(thread, _)| *thread), column.clone())
            };
            Ok(Version {
                at,
                columns: source.columns.iter().enumerate().map(thread).collect(),
                source: Arc::new(source),
            })
        };
        let new = read(to, &[])?;
        let old = read(from, &new.columns)?;
        let field = |(thread, column): &(Thread, Column)| Field {
            thread: *thread,
            column: column.clone(),
            live: true,
            label: None,
        };
        let fields = Fields::choose(
            &lake.db,
            &name,
            &new.columns.iter().map(field).collect::<Vec<_>>(),
            Vec::new(),
            &options.choice(),
        )?;
        Ok(Self { fields, lake, view, versions: [old, new], strict: options.strict })
    }

    pub fn pairs(&self, types: ChangeTypes) -> Result<Pairs> {
        let [old, new] = &self.versions;
        if self.strict {
            self.check_statistics()?;
        }
        let replaced = |field: &Field, side, column: &Column| {
            Vec::from_iter(
                (side == Side::Old).then(|| Replacement { left: column.clone(), began: field.column.clone() }),
            )
        };
        let slots = Slot::all(&self.fields, [&old.columns, &new.columns], true, replaced);
        let batch = Batch::new(slots, [Some(old.source.clone()), Some(new.source.clone())], i64::MAX);
        let Some(key) = batch.key_slots(&self.fields) else {
            bail!("the view lacks a column of the key at snapshot {}. Choose another key", old.at)
        };
        let facts = probe(&self.lake.db, &batch, &key, &self.fields, false)?.pop();
        let (repeated, hit) = facts.map(|facts| (facts.repeated, facts.repeated_hit)).unwrap_or_default();
        if let Some(key) = hit.filter(|_| self.strict) {
            bail!(
                "the key is repeated in {} at snapshot {} or {}: {key}. Add a column to the key, leave those rows out \
                 with row_filter, or pass strict := false to match those rows as well as can be",
                self.view.display_name(),
                old.at,
                new.at
            );
        }
        let matching = if repeated.is_some() { Matching::RepeatedKey } else { Matching::Key };
        Pairs::new(batch, &Pairing { matching, only_hits: false, facts: None }, &self.fields, types)
    }

    /// After a rewrite, a table's statistics cover only its live rows, yet DuckDB trusts them for earlier versions.
    /// A fence cannot be put inside a view, so the view's own filters could then drop rows.
    fn check_statistics(&self) -> Result<()> {
        let (lake, since) = (self.lake.live(), self.versions[0].at);
        let disabled: String = lake.db.value("SELECT current_setting('disabled_optimizers')::VARCHAR")?;
        if disabled.contains("statistics_propagation") {
            return Ok(());
        }
        let later = lake.snapshots(since.next(), lake.head)?;
        let complete =
            later.len() as i64 == lake.head.0 - since.0 && !lake.pinned && !later.iter().any(Snapshot::logs_nothing);
        for table in self.tables_read()? {
            let files = lake.meta("ducklake_data_file");
            let ended =
                format!("SELECT count(*) > 0 FROM {files} WHERE table_id = {} AND end_snapshot > {since}", table.id);
            if later.iter().any(|snapshot| snapshot.touch(table.id).rewritten)
                || (!complete && lake.db.value(&ended)?)
            {
                bail!(
                    "the files of {} may have been rewritten since snapshot {since}, and DuckLake can then filter a \
                     view's earlier versions wrongly. Run SET disabled_optimizers = 'statistics_propagation' first, or \
                     diff the table itself",
                    table.display_name()
                );
            }
        }
        Ok(())
    }

    /// Every table whose name appears in the view, or in a view that it names.
    fn tables_read(&self) -> Result<Vec<&Object>> {
        let mut definitions =
            self.lake.db.query(&format!("SELECT view_name, sql FROM {}", self.lake.meta("ducklake_view")))?;
        let mut names: HashSet<String> =
            self.lake.lineage(&self.view).iter().map(|view| view.name.to_lowercase()).collect();
        let is_named = |names: &HashSet<String>, name: &str| names.contains(&name.to_lowercase());
        while let Some(at) =
            definitions.iter().position(|row| row.get::<String>(0).is_ok_and(|name| is_named(&names, &name)))
        {
            let sql: String = definitions.swap_remove(at).get(1)?;
            names.extend(lex::tokens(&sql)?.iter().filter_map(|token| Some(token.name()?.to_lowercase())));
        }
        Ok(self
            .lake
            .objects()
            .iter()
            .filter(|object| object.kind == ObjectKind::Table && is_named(&names, &object.name))
            .collect())
    }
}

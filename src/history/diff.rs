//! `diff_table_versions`: the cells that differ between two states.

use std::sync::Arc;

use super::batch::Batch;
use super::feed::CHANGE_TYPES;
use super::fields::{Fields, with_fields};
use super::pairs::Pairs;
use super::probe::probe;
use super::steps::Blur;
use super::view_diff::ViewDiff;
use super::{ChangeTypes, History, Need, OPTIONS, Options, Step};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, columns};
use crate::lake::scan::{Loss, Rowids, Side};
use crate::lake::{DUCKLAKE_NAME, ObjectKind, Range, SnapshotId, locate};

pub const FUNCTION: Function = Function {
    name: "diff_table_versions",
    positional: &[Parameter::text("table_or_view"), Parameter::any("old_version")],
    named: &[&[Parameter::any("new_version")], CHANGE_TYPES, OPTIONS, DUCKLAKE_NAME],
    description: "One row for each cell that differs between two versions, whatever happened in between. A view needs a key.",
    example: "FROM diff_table_versions('vitals', 3) WHERE change_type = 'update'",
    plan,
};

const COLUMNS: &[&str] = &[
    "rowid BIGINT",
    "column_name VARCHAR",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "change_type VARCHAR",
    "column_label VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let location = locate(call, &call.args.required::<String>("table_or_view")?)?;
    let old = location.lake.resolve(&call.args.required("old_version")?)?;
    let new = location.lake.version_argument(&call.args, "new_version")?;
    // History runs forward, so a diff to an earlier version is that diff with its sides swapped.
    let (from, to, backward) = (old.min(new), old.max(new), new < old);
    let (options, mut types) = (Options::of(call)?, ChangeTypes::of(call, ChangeTypes::ALL)?);
    if backward {
        std::mem::swap(&mut types.insert, &mut types.delete);
    }
    if location.object().or(location.object_at(to)).is_some_and(|object| object.kind == ObjectKind::View) {
        crate::adopt::names(call)?;
        let view = ViewDiff::open(&location, from, to, &options)?;
        return Ok(Plan::new(with_fields(columns(COLUMNS), &view.fields.key), move |_| {
            Ok(Rows::query(query(&view.fields, &view.pairs(types)?, backward)))
        }));
    }
    let history = History::at(call, &location, Range { start: Some(from.next()), end: to }, options)?;
    Ok(Plan::new(with_fields(columns(COLUMNS), &history.fields.key), move |_| {
        let changes = history.changes_in(vec![history.net_step_checked(from, to)?], types)?.needing(Need::Cells);
        Ok(Rows::Queries(Box::new(changes.map(move |pairs| Ok(query(&history.fields, &pairs?, backward))))))
    }))
}

fn query(fields: &Fields, pairs: &Pairs, backward: bool) -> Query {
    let (old, new, kind) = match backward {
        false => ('o', 'n', "kind"),
        true => ('n', 'o', "CASE kind WHEN 'insert' THEN 'delete' WHEN 'delete' THEN 'insert' ELSE kind END"),
    };
    let (name, old, new, label) = (pairs.cell_name(), pairs.cell_text(old), pairs.cell_text(new), pairs.cell_label());
    let (keys, cells) = (pairs.key_values(fields), pairs.cells());
    let sql = format!("SELECT rid, {name}, {old}, {new}, {kind}, {label}{keys}, position FROM ({cells})");
    let detail = [0, 4].into_iter().chain(COLUMNS.len()..=COLUMNS.len() + fields.key.len());
    Query { sql, order_by: if pairs.is_small() { detail.collect() } else { Vec::new() }, delivery: pairs.delivery() }
}

impl History {
    /// The step between two versions. The history's range must be the snapshots after `from`, up to `to`.
    pub fn net_step_checked(self: &Arc<Self>, from: SnapshotId, to: SnapshotId) -> Result<Step> {
        let step = self.net_step(Some(from), to)?;
        if self.options.strict {
            self.check_net_step(&step)?;
        }
        Ok(step)
    }

    /// The whole table at a version: the rowid, then each column. The history's range must end there.
    pub fn rows_at(&self, at: SnapshotId, nested: bool) -> Result<String> {
        let table = self.table.display_name();
        let Some((batch, step)) = self.state(at)? else { bail!("{table} did not exist at snapshot {at}") };
        self.check_losses(&step)?;
        batch.refuse_if_uncommitted(nested, &table)?;
        let positions: Vec<usize> = (0..batch.slots.len()).collect();
        Ok(format!(
            "SELECT * EXCLUDE (step, merged, hit) FROM ({})",
            batch.side(Side::New, &positions, &self.fields, false)?
        ))
    }

    fn check_losses(&self, step: &Step) -> Result<()> {
        let ends = [step.window.before, step.window.after];
        for era in step.old.into_iter().chain(step.new) {
            let blurs = |loss: &Loss| ends.iter().any(|at| (loss.first..loss.last).contains(at));
            if let Some(loss) = self.storage(era)?.losses()?.into_iter().find(blurs) {
                let ways_out = [("", "choose a version outside those snapshots"), ("strict", "pass strict := false")];
                bail!("{}. {}", Blur::Lost(loss).cause(&self.table.display_name()), self.options.offer(&ways_out));
            }
        }
        Ok(())
    }

    /// Without a key, two states can be compared only if rowids meant the same rows all the way between them.
    fn check_net_step(self: &Arc<Self>, step: &Step) -> Result<()> {
        let (table, from) = (self.table.display_name(), step.window.before);
        let way_out = self.options.offer_a_key();
        if step.old.is_none() && self.lake.lineage(&self.table).iter().any(|earlier| earlier.span.contains(from)) {
            bail!("{table} was rebuilt after snapshot {from}, so its rowids then and now are unrelated. {way_out}");
        }
        self.check_losses(step)?;
        let paired = step.old_rows && step.new_rows && step.old == step.new;
        let batch = if paired { self.batch(std::slice::from_ref(step))? } else { None };
        let by_rowid = |batch: &Batch| batch.key_slots(&self.fields).is_none() && batch.rowids != Rowids::Replaced;
        let Some(batch) = batch.filter(by_rowid) else { return Ok(()) };
        let facts = probe(&self.lake.db, &batch, &[], &self.fields, false)?;
        let Some(facts) = facts.first().filter(|facts| facts.both_sides) else { return Ok(()) };
        let (blurred, exact): (Vec<Step>, Vec<Step>) =
            self.all_steps()?.into_iter().partition(|step| step.blur.is_some());
        if let Some(&(step, doubt)) = self.rowid_doubts(exact)?.first() {
            return Err(self.refuse(step, doubt));
        }
        if let Some(blur) = blurred.first().and_then(|step| step.blur).filter(|_| facts.lost && facts.found)
            && self.storage(batch.eras.1)?.may_have_merged(&self.settle(from)?, &step.snapshot)?
        {
            bail!(
                "{}, and without them a renumbered rowid cannot be told from a delete and an insert. {way_out}",
                blur.cause(&table)
            );
        }
        Ok(())
    }
}

//! `diff_table_versions`: the cells that differ between two states.

use super::feed::CHANGE_TYPES;
use crate::diff::{ChangeTypes, Fields, Need, Pairs, Side, TOLERANCES, with_fields};
use crate::history::{History, OPTIONS, Options, ViewDiff};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, ObjectKind, Range, locate};

pub const FUNCTION: Function = Function {
    name: "diff_table_versions",
    positional: &[Parameter::text("table_or_view"), Parameter::any("old_version")],
    named: &[&[Parameter::any("new_version")], CHANGE_TYPES, OPTIONS, TOLERANCES, DUCKLAKE_NAME],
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
        Ok(Rows::Queries(Box::new(changes.map(move |batch| Ok(query(&history.fields, &batch?.pairs, backward))))))
    }))
}

fn query(fields: &Fields, pairs: &Pairs, backward: bool) -> Query {
    let (old, new, kind) = match backward {
        false => (Side::Old, Side::New, "kind"),
        true => {
            (Side::New, Side::Old, "CASE kind WHEN 'insert' THEN 'delete' WHEN 'delete' THEN 'insert' ELSE kind END")
        }
    };
    pairs
        .cells()
        .select()
        .column("rowid", "rid")
        .column("column_name", pairs.cell_name())
        .column("old_value", pairs.cell_text(old))
        .column("new_value", pairs.cell_text(new))
        .column("change_type", kind)
        .column("column_label", pairs.cell_label())
        .columns("key", pairs.key_values(fields))
        .column("position", "position")
        .query(pairs.order(&["rowid", "change_type", "key", "position"]), pairs.delivery())
}

//! `lake_changes`: one row for each changed cell of many tables.

use super::feed::CHANGE_TYPES;
use super::tables::{OPTIONS, TABLES, Tables};
use crate::diff::{ChangeTypes, Need, Pairs, Side, TOLERANCES};
use crate::history::{Commits, History, Touched, commits};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};
use crate::sql::{Rel, Select, literal};

pub const FUNCTION: Function = Function {
    name: "lake_changes",
    positional: TABLES,
    named: &[RANGE, CHANGE_TYPES, &[Parameter::flag("net", false)], OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "One row for each changed cell of these tables, each matched by its stored key. net compares the two \
                  ends of the range, and credits each cell to the commit that last changed it.",
    example: "SELECT table_name, row_key, column_name, old_value, new_value FROM lake_changes('*', start_snapshot := 3)",
    plan,
};

const COLUMNS: &[&str] = &[
    "table_name VARCHAR",
    "snapshot_id BIGINT",
    "row_key VARCHAR",
    "column_name VARCHAR",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "change_type VARCHAR",
    "column_label VARCHAR",
    "snapshot_time TIMESTAMPTZ",
    "author VARCHAR",
    "commit_message VARCHAR",
];

const ORDER: [&str; 4] = ["snapshot_id", "rowid", "change_type", "position"];

type Queries = Box<dyn Iterator<Item = Result<Query>> + Send>;

fn plan(call: &Call) -> Result<Plan> {
    let (tables, types) = (Tables::of(call)?, ChangeTypes::of(call, ChangeTypes::ALL)?);
    let read = if call.args.flag("net", false)? { between_the_ends } else { by_commit };
    Ok(Plan::new(columns(COLUMNS), move |call| {
        let queries = tables.touched(call)?.into_iter().flat_map(move |table| {
            let named = table.history.named();
            let queries = read(table, types).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            queries.map(move |query| query.map_err(&named))
        });
        Ok(Rows::Queries(Box::new(queries)))
    }))
}

fn by_commit(Touched { history, steps }: Touched, types: ChangeTypes) -> Result<Queries> {
    let changes = history.changes_in(steps, types)?.needing(Need::Cells);
    let query = move |batch: Commits| {
        let cells = batch.credit(select(&history, &batch.pairs, batch.pairs.cells()));
        batch.query(cells.column("rowid", "rid").column("position", "position"), &ORDER[1..])
    };
    Ok(Box::new(changes.map(move |batch| batch.map(&query))))
}

fn between_the_ends(Touched { history, steps }: Touched, types: ChangeTypes) -> Result<Queries> {
    let query = history.credited_cells(&steps, types)?.map(|(pairs, cells)| {
        let cells = select(&history, &pairs, cells).join(commits(&steps), "step");
        let cells =
            ["snapshot_time", "author", "commit_message"].iter().fold(cells, |all, name| all.column(name, *name));
        Ok(cells.column("rowid", "rid").column("position", "position").query(&ORDER, pairs.delivery()))
    });
    Ok(Box::new(query.into_iter()))
}

fn select(history: &History, pairs: &Pairs, cells: Rel) -> Select {
    cells
        .select()
        .column("table_name", literal(&history.table.display_name()))
        .column("snapshot_id", "step")
        .column("row_key", pairs.row_key(&history.fields))
        .column("column_name", pairs.cell_name())
        .column("old_value", pairs.cell_text(Side::Old))
        .column("new_value", pairs.cell_text(Side::New))
        .column("change_type", "kind")
        .column("column_label", pairs.cell_label())
}

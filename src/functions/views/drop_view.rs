//! `drop_view(view_name)`.

use super::create_view::COLUMNS;
use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, ObjectKind, display_name, locate};

pub const FUNCTION: Function = Function {
    name: "drop_view",
    positional: &[Parameter::text("view_name")],
    named: &[&[Parameter::flag("if_exists", false)], COMMIT, DUCKLAKE_NAME],
    description: "Drops a view, and never a table.",
    example: "CALL drop_view('old_report', if_exists := true)",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration { function: &FUNCTION, columns: COLUMNS, open };

struct DropView {
    location: Location,
    if_exists: bool,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let location = locate(call, &call.args.required::<String>("view_name")?)?;
    Ok(Box::new(DropView { location, if_exists: call.args.flag("if_exists", false)? }))
}

impl Writer for DropView {
    fn lake(&self) -> &Lake {
        &self.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        if self.if_exists && self.location.live()?.is_none() {
            let name = display_name(&self.location.schema, &self.location.name);
            return Ok(Outcome { rows: vec![vec![name.into()]], ..Outcome::default() });
        }
        let view = self.location.live_existing(call)?;
        let name = view.display_name();
        if view.kind == ObjectKind::Table {
            bail!("{name} is a table, not a view. If you mean to drop it, use DROP TABLE");
        }
        call.db.execute(&format!("DROP VIEW {}", view.sql_name()))?;
        Ok(Outcome {
            changed: true,
            message: format!("Drop the view {name}"),
            rows: vec![vec![name.into()]],
            targets: vec![self.location.target()],
            ..Outcome::default()
        })
    }
}

//! `set_table_comment(table_or_view, comment)`.

use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate, placeholders};
use crate::sql::literal;

pub const FUNCTION: Function = Function {
    name: "set_table_comment",
    positional: &[Parameter::text("table_or_view"), Parameter::text("comment")],
    named: &[COMMIT, DUCKLAKE_NAME],
    description: "Sets the comment of a table or view. NULL clears it.",
    example: "CALL set_table_comment('vitals', 'Vital signs, one row a visit')",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: &["table_name VARCHAR", "old_comment VARCHAR", "new_comment VARCHAR", "snapshot_id BIGINT"],
    open,
};

struct SetTableComment {
    location: Location,
    comment: Option<String>,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let location = locate(call, &call.args.required::<String>("table_or_view")?)?;
    Ok(Box::new(SetTableComment { location, comment: call.args.optional("comment")? }))
}

impl Writer for SetTableComment {
    fn lake(&self) -> &Lake {
        &self.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let object = self.location.live_existing(call)?;
        let changed = object.comment != self.comment;
        if changed {
            write_comment(call, object.kind.word(), &object.sql_name(), self.comment.as_deref())?;
        }
        let name = object.display_name();
        Ok(Outcome {
            changed,
            message: format!("{} the comment on {name}", if self.comment.is_some() { "Set" } else { "Clear" }),
            rows: vec![vec![name.into(), object.comment.into(), self.comment.clone().into()]],
            targets: vec![self.location.target()],
            ..Outcome::default()
        })
    }
}

/// `COMMENT ON`, where `kind` is table, view or column and `sql_name` is quoted.
pub fn write_comment(call: &Call, kind: &str, sql_name: &str, comment: Option<&str>) -> Result<()> {
    let text = comment.unwrap_or_default();
    placeholders::check(&format!("the comment on {sql_name}"), text)?;
    if text.contains('\0') {
        bail!("the comment on {sql_name} holds a NUL character, which DuckLake cannot store. Remove it");
    }
    call.db.execute(&format!("COMMENT ON {kind} {sql_name} IS {}", comment.map_or("NULL".into(), literal))).map(drop)
}

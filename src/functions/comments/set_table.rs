//! `set_table_comment(table_or_view, comment)`.

use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate, write_comment};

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

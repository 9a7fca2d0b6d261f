//! Stores a view that means the same to every client of the lake.

mod anchored;
mod portable;

use crate::host::{Call, Function, Result};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, LiveObject, Location, ObjectKind, display_name, write_comment};
use crate::sql::types::describe_as_text;
use crate::sql::{Fragment, ident, same_name};
use anchored::anchored;
use portable::portable;

pub struct CreateView {
    pub location: Location,
    pub query: Fragment,
    pub replace: bool,
    pub comment: Option<String>,
    /// lakeledger's own, which the query may call.
    pub functions: &'static [&'static Function],
}

impl Writer for CreateView {
    fn lake(&self) -> &Lake {
        &self.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let (location, old) = (&self.location, self.location.live()?);
        let name =
            old.as_ref().map_or_else(|| display_name(&location.schema, &location.name), LiveObject::display_name);
        let sql_name = old.as_ref().map_or_else(|| location.sql_name(), LiveObject::sql_name);
        match &old {
            Some(old) if old.kind == ObjectKind::Table => bail!("{name} is a table. Give the view another name"),
            Some(_) if !self.replace => bail!("the view {name} exists. Leave replace := false out to replace it"),
            _ => {}
        }
        let query =
            portable(call, location, &anchored(call, &location.lake, &self.query, self.functions)?, self.functions)?;
        let redefined = !old.as_ref().is_some_and(|old| is_defined_as(old, &query));
        if redefined {
            let had = old.as_ref().map(|old| old.columns(call)).transpose()?.unwrap_or_default();
            call.with_callers_names(|| call.db.execute(&format!("CREATE OR REPLACE VIEW {sql_name} AS {query}")))?;
            // Only now can it be seen to read itself, through any number of other views.
            let has = describe_as_text(&call.db, &sql_name).map_err(|error| error.during("the view would not work"))?;
            for column in had.iter().filter(|column| column.comment.is_some()) {
                if has.iter().any(|(name, _)| same_name(name, &column.name)) {
                    let column_name = format!("{sql_name}.{}", ident(&column.name));
                    write_comment(call, "column", &column_name, column.comment.as_deref())?;
                }
            }
        }
        let old_comment = old.as_ref().and_then(|old| old.comment.as_deref());
        let comment = self.comment.as_deref().or(old_comment);
        let recommented = comment != old_comment.filter(|_| !redefined);
        if recommented {
            write_comment(call, "view", &sql_name, comment)?;
        }
        Ok(Outcome {
            changed: redefined || recommented,
            message: format!("{} the view {name}", if old.is_some() { "Replace" } else { "Create" }),
            rows: vec![vec![name.into()]],
            targets: vec![location.target()],
            ..Outcome::default()
        })
    }
}

fn is_defined_as(view: &LiveObject, query: &str) -> bool {
    let spelled = |name: &str| view.definition.as_deref() == Some(&format!("CREATE VIEW {name} AS {query};"));
    spelled(&view.name) || spelled(&ident(&view.name))
}

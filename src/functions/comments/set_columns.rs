//! `set_column_comments(table, comments)`.

use crate::codebook::comments::{Pair, pair, query_pairs, write_column_comments};
use crate::host::{Call, Function, Parameter, Result, Value};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate};
use crate::sql::Fragment;

pub const FUNCTION: Function = Function {
    name: "set_column_comments",
    positional: &[Parameter::text("table"), Parameter::any("comments")],
    named: &[COMMIT, DUCKLAKE_NAME],
    description: "Sets column comments in one snapshot, from a struct, a MAP or a query of names and comments. NULL \
                  clears one.",
    example: "CALL set_column_comments('subjects', {site: 'Recruiting site'})",
    plan: |call| commit::plan(call, &WRITER),
};

pub const COLUMNS: &[&str] =
    &["column_name VARCHAR", "old_comment VARCHAR", "new_comment VARCHAR", "snapshot_id BIGINT"];

pub static WRITER: Declaration = Declaration { function: &FUNCTION, columns: COLUMNS, open };

enum Source {
    Pairs(Vec<Pair>),
    Query(Fragment),
}

struct SetColumnComments {
    location: Location,
    source: Source,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let location = locate(call, &call.args.required::<String>("table")?)?;
    let source = match call.args.required("comments")? {
        Value::Pairs(pairs) => {
            pairs.iter().map(|(name, text)| pair(name, text)).collect::<Result<_>>().map(Source::Pairs)
        }
        Value::Text(query) => Fragment::new(&query).map(Source::Query),
        other => bail!(
            "argument comments: expected a struct such as {{mpg: 'Miles per gallon'}}, a MAP or a query, not {}",
            other.kind()
        ),
    };
    Ok(Box::new(SetColumnComments { location, source: source.map_err(|error| error.during("argument comments"))? }))
}

impl Writer for SetColumnComments {
    fn lake(&self) -> &Lake {
        &self.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let pairs = match &self.source {
            Source::Pairs(pairs) => pairs,
            Source::Query(query) => &query_pairs(call, query).map_err(|error| error.during("argument comments"))?,
        };
        write_column_comments(call, &self.location, pairs)
    }
}

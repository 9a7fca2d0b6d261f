//! `set_column_comments(table, comments)`.

use std::collections::{HashMap, HashSet};

use crate::host::{Call, FromValue, Function, Parameter, Result, Value};
use crate::input::refuse_unseen;
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, ObjectKind, Spec, locate, write_comment};
use crate::sql::types::describe_as_text;
use crate::sql::{Fragment, ident, nearest};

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

/// Far more columns than any table has. It stops a wrong query from being read whole.
const MAX_COMMENTS: usize = 100_000;

/// A column's name, and its new comment or None to clear it.
pub type Pair = (String, Option<String>);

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

fn pair(name: &Value, comment: &Value) -> Result<Pair> {
    let name = String::from_value(name).map_err(|error| error.during("a column's name"))?;
    let comment = Option::from_value(comment).map_err(|error| error.during(format!("the comment for \"{name}\"")))?;
    Ok((name, comment))
}

fn query_pairs(call: &Call, query: &Fragment) -> Result<Vec<Pair>> {
    refuse_unseen(call, query)?;
    let query = crate::adopt::query(call, query)?;
    let width = describe_as_text(&call.db, &format!("FROM {query}"))?.len();
    if width != 2 {
        bail!("the query must have two columns, a column's name and its comment, and it has {width}");
    }
    let rows =
        call.db.query(&format!("SELECT a::VARCHAR, b::VARCHAR FROM {query} q(a, b) LIMIT {}", MAX_COMMENTS + 1))?;
    if rows.len() > MAX_COMMENTS {
        bail!("the query has more rows than the limit of {MAX_COMMENTS}. It should have one for each column");
    }
    rows.iter().map(|row| pair(&row.0[0], &row.0[1])).collect()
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

/// Sets the comments that differ, in the open transaction. The outcome has a row of [`COLUMNS`] for each pair.
pub fn write_column_comments(call: &Call, location: &Location, pairs: &[Pair]) -> Result<Outcome> {
    let table = location.live_existing(call)?;
    let shown = table.display_name();
    if table.kind == ObjectKind::View && location.lake.spec < Spec::V1_1 {
        bail!(
            "{shown} is a view, and DuckLake cannot comment a view's columns in a 1.0 catalog. Comment those of the table \
             that it reads, or migrate the lake to 1.1"
        );
    }
    let columns = table.columns(call)?;
    let by_name: HashMap<_, _> = columns.iter().map(|column| (column.name.to_ascii_lowercase(), column)).collect();
    let (mut seen, mut rows, mut count) = (HashSet::new(), Vec::new(), 0);
    for (name, comment) in pairs {
        let Some(column) = by_name.get(&name.to_ascii_lowercase()) else {
            bail!("{shown} has no column \"{name}\".{}", nearest(name, columns.iter().map(|column| &column.name)))
        };
        if !seen.insert(&column.name) {
            bail!("the column \"{}\" is given more than once. Give each column one comment", column.name);
        }
        if column.comment != *comment {
            write_comment(
                call,
                "column",
                &format!("{}.{}", table.sql_name(), ident(&column.name)),
                comment.as_deref(),
            )?;
            count += 1;
        }
        rows.push(vec![column.name.as_str().into(), column.comment.clone().into(), comment.clone().into()]);
    }
    Ok(Outcome {
        rows,
        changed: count > 0,
        message: format!("Set {count} column comment{} on {shown}", if count == 1 { "" } else { "s" }),
        targets: vec![location.target()],
        ..Outcome::default()
    })
}

//! `copy_column_comments(source, table)`.

use super::encoding::ENCODING;
use crate::codebook::comments::{Pair, write_column_comments};
use crate::codebook::source;
use crate::formats::labels::{Labels, text_of};
use crate::formats::{FileOptions, labelled, load};
use crate::functions::comments::set_columns::COLUMNS;
use crate::host::{Call, Function, Parameter, Result};
use crate::input::{as_query, in_catalog};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate};
use crate::sql::parse_name;

pub const FUNCTION: Function = Function {
    name: "copy_column_comments",
    positional: &[Parameter::text("source"), Parameter::text("table")],
    named: &[ENCODING, COMMIT, DUCKLAKE_NAME],
    description: "Copies labels from a table, a view or a labelled file to the columns of the same name, in one \
                  snapshot. A column that the source does not label keeps its comment.",
    example: "CALL copy_column_comments('subjects', 'vitals')",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration { function: &FUNCTION, columns: COLUMNS, open };

struct CopyColumnComments {
    source: String,
    location: Location,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let location = locate(call, &call.args.required::<String>("table")?)?;
    Ok(Box::new(CopyColumnComments { source: call.args.required("source")?, location }))
}

impl CopyColumnComments {
    /// `raw.dta` may be a table in the schema `raw`, and then the table wins.
    fn labels(&self, call: &Call) -> Result<Labels> {
        let is_path = load::format_of(&self.source).is_some() || self.source.contains(['/', '\\']);
        let is_table = || in_catalog(call, &parse_name(&self.source).unwrap_or_default());
        if is_path && as_query(&self.source).is_none() && !is_table() {
            return labelled::labels(&call.db, &self.source, &FileOptions::from_arguments(&call.args)?, false);
        }
        source::labels(call, &source::table_or_query(call, &self.source)?)
    }
}

impl Writer for CopyColumnComments {
    fn lake(&self) -> &Lake {
        &self.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let labels = self.labels(call)?;
        let (offered, columns) = (labels.by_name(), self.location.live_existing(call)?.columns(call)?);
        let pair = |name: String| Some((name.clone(), Some(text_of(offered(&name))?.to_owned())));
        let pairs: Vec<Pair> = columns.into_iter().filter_map(|column| pair(column.name)).collect();
        write_column_comments(call, &self.location, &pairs)
    }
}

//! `set_codebook(table, entries)`.

use crate::codebook::entries;
use crate::host::{Call, Function, Parameter, Result, Value};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate};
use crate::sql::Fragment;

pub const FUNCTION: Function = Function {
    name: "set_codebook",
    positional: &[Parameter::text("table"), Parameter::any("entries")],
    named: &[COMMIT, DUCKLAKE_NAME],
    description: "Sets columns' value labels, missing codes, formats and lengths in one snapshot, from a struct by column \
                  or a query. A field that is not given stays, and NULL clears one.",
    example: "CALL set_codebook('subjects', {site: {value_labels: MAP {'1': 'North', '2': 'South'}}, arm: {length: 8}})",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: &["column_name VARCHAR", "old_value VARCHAR", "new_value VARCHAR", "snapshot_id BIGINT"],
    open: |call| Ok(Box::new(SetCodebook(locate(call, &call.args.required::<String>("table")?)?))),
};

struct SetCodebook(Location);

impl Writer for SetCodebook {
    fn lake(&self) -> &Lake {
        &self.0.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let given = match call.args.required("entries")? {
            Value::Pairs(pairs) => pairs,
            Value::Text(query) => Fragment::new(&query)
                .and_then(|query| entries::of_query(call, &query))
                .map_err(|error| error.during("argument entries"))?,
            other => bail!(
                "argument entries: expected a struct such as {{site: {{length: 8}}}} or a query, not {}",
                other.kind()
            ),
        };
        entries::write(call, &self.0, &given)
    }
}

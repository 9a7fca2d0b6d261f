//! `install_macros()`.

use super::{MACROS, Macro};
use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{DUCKLAKE_NAME, Lake, default_lake};
use crate::sql::{fill, ident, literal};

pub const FUNCTION: Function = Function {
    name: "install_macros",
    positional: &[],
    named: &[&[Parameter::flag("overwrite", false)], COMMIT, DUCKLAKE_NAME],
    description: "Stores the SQL macros snapshot_cell_changes, column_labels and column_label in the lake, for clients \
                  that cannot load an extension. overwrite replaces other macros of those names.",
    example: "CALL install_macros()",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration =
    Declaration { function: &FUNCTION, columns: &["name VARCHAR", "snapshot_id BIGINT"], open };

/// For each macro of the lake with one of our names, whether it equals the temp macro of that name.
const IS_OURS: &str = "
    WITH macros AS MATERIALIZED (
        SELECT database_name, function_name, [parameters::VARCHAR, macro_definition] AS definition
        FROM system.main.duckdb_functions() WHERE schema_name = 'main' AND database_name IN ('temp', {lake})
    )
    SELECT bool_and(stored.definition = ours.definition) FROM macros AS stored, macros AS ours
    WHERE stored.database_name = {lake} AND lower(stored.function_name) = {name}
        AND ours.database_name = 'temp' AND ours.function_name = {name}";

struct InstallMacros {
    lake: Lake,
    overwrite: bool,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    Ok(Box::new(InstallMacros { lake: default_lake(call)?, overwrite: call.args.flag("overwrite", false)? }))
}

impl InstallMacros {
    /// None when the lake has no macro of that name. DuckDB reformats a definition, so ours goes through it too.
    fn has(&self, call: &Call, wanted: &Macro, definition: &str) -> Result<Option<bool>> {
        call.db.execute(&format!("CREATE TEMP MACRO {definition}"))?;
        let names = [("lake", &*literal(&self.lake.name)), ("name", &*literal(wanted.name))];
        let same = call.db.value(&fill(IS_OURS, &names))?;
        call.db.execute(&format!("DROP MACRO temp.main.{}", wanted.name))?;
        Ok(same)
    }
}

impl Writer for InstallMacros {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let mut outcome = Outcome { message: "Install lakeledger's macros".into(), ..Outcome::default() };
        for wanted in MACROS {
            outcome.rows.push(vec![wanted.name.into()]);
            match self.has(call, wanted, &wanted.definition())? {
                Some(true) => continue,
                Some(false)
                    if !self.overwrite && self.has(call, wanted, &wanted.released_definition())? != Some(true) =>
                {
                    bail!("the lake has a different macro called {}. Replace it with overwrite := true", wanted.name)
                }
                _ => outcome.changed = true,
            }
            let lake = ident(&self.lake.name);
            call.db.execute(&format!("CREATE OR REPLACE MACRO {lake}.main.{}", wanted.definition()))?;
        }
        Ok(outcome)
    }
}

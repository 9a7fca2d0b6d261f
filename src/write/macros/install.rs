//! Stores the macros that the lake lacks.

use super::{MACROS, Macro};
use crate::host::{Call, Result};
use crate::lake::Lake;
use crate::lake::commit::{Outcome, Writer};
use crate::sql::{fill, ident, literal};

/// For each macro of the lake with one of our names, whether it equals the temp macro of that name.
const IS_OURS: &str = "
    WITH macros AS MATERIALIZED (
        SELECT database_name, function_name, [parameters::VARCHAR, macro_definition] AS definition
        FROM system.main.duckdb_functions() WHERE schema_name = 'main' AND database_name IN ('temp', {lake})
    )
    SELECT bool_and(stored.definition = ours.definition) FROM macros AS stored, macros AS ours
    WHERE stored.database_name = {lake} AND lower(stored.function_name) = {name}
        AND ours.database_name = 'temp' AND ours.function_name = {name}";

pub struct InstallMacros {
    pub lake: Lake,
    pub overwrite: bool,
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

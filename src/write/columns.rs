//! Matches the data's columns to the table's, by name.

use super::cast;
use super::table::{ColumnDefinition, Definition};
use crate::formats::{Data, Hold, MISSING_SUFFIX, Wanted};
use crate::host::{Connection, Result};
use crate::sql::types::Type;
use crate::sql::{ident, join, nearest, same_name};

/// `col_types`.
#[derive(Default)]
pub struct ColumnTypes {
    pub types: Vec<(String, Type)>,
    /// Whether they were given for many tables, so that this one need not have them all.
    pub shared: bool,
}

/// `exclude`.
#[derive(Default)]
pub struct ColumnNames {
    pub names: Vec<String>,
    /// As in [`ColumnTypes`].
    pub shared: bool,
}

impl ColumnTypes {
    pub fn get(&self, name: &str) -> Option<&Type> {
        self.types.iter().find(|(own, _)| same_name(own, name)).map(|(_, given)| given)
    }

    /// These, then the table's, which hold as firmly as `hold` says.
    pub fn before(&self, table: Option<&Definition>, hold: Hold) -> Vec<Wanted> {
        let wanted = |name: &String, to: &Type, hold| Wanted { name: name.clone(), to: to.clone(), hold };
        let own = table.iter().flat_map(|table| &table.columns).filter(|column| self.get(&column.name).is_none());
        let given = self.types.iter().map(|(name, to)| {
            let is_foreign = self.shared && table.is_none_or(|table| table.find(name).is_none());
            wanted(name, to, if is_foreign { Hold::IfPresent } else { Hold::Fixed })
        });
        given.chain(own.map(|column| wanted(&column.name, &column.sql_type, hold))).collect()
    }

    pub fn check(&self, data: &Data) -> Result<()> {
        if let Some((name, _)) = self.types.iter().find(|(name, _)| !self.shared && !data.has(name)) {
            let hint = nearest(name, data.columns.iter().map(|(own, _)| own));
            bail!("argument col_types: the data has no column \"{name}\".{hint}");
        }
        Ok(())
    }
}

impl ColumnNames {
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| same_name(own, name))
    }

    pub fn check(&self, table: &Definition, key: &[String]) -> Result<()> {
        if let Some(name) = key.iter().find(|name| self.has(name)) {
            bail!("argument exclude: \"{name}\" is in the key, by which rows are matched. Choose a key without it");
        }
        let mut needed = self.names.iter().filter(|_| !self.shared);
        needed.try_for_each(|name| table.column(name).map(drop).map_err(|error| error.during("argument exclude")))
    }
}

/// The columns of a table that holds `data` alone. Those that `old` has keep their comment, default and NOT NULL.
pub fn replacing(
    db: &Connection,
    data: &Data,
    given: &ColumnTypes,
    old: Option<&Definition>,
    notes: &mut Vec<String>,
) -> Result<Vec<ColumnDefinition>> {
    let mut columns = Vec::new();
    for ((name, own), fits) in data.columns.iter().zip(fit_old_types(db, data, given, old)?) {
        let Some(old) = old.and_then(|old| old.find(name)) else {
            columns.push(ColumnDefinition::new(name, given.get(name).unwrap_or(own).clone()));
            continue;
        };
        let mut column = old.clone();
        column.sql_type = given.get(name).unwrap_or(if fits { &old.sql_type } else { own }).clone();
        if given.get(name).is_none() && column.sql_type != *own {
            let kept = &column.sql_type;
            notes.push(format!("column \"{name}\" came as {own} and stays {kept}, which holds all its values"));
        }
        if let Some(default) = column.default.take() {
            let valid = format!("SELECT TRY_CAST(({default}) AS {}) IS NOT NULL", column.sql_type);
            match column.sql_type == old.sql_type || db.value(&valid)? {
                true => column.default = Some(default),
                false => {
                    notes.push(format!("column \"{name}\" lost its default {default}, which is no {}", column.sql_type))
                }
            }
        }
        columns.push(column);
    }
    Ok(columns)
}

/// For each column, whether the type that it has in `old` holds all its values. A type of another kind holds only NULLs.
fn fit_old_types(db: &Connection, data: &Data, given: &ColumnTypes, old: Option<&Definition>) -> Result<Vec<bool>> {
    let test = |(name, own): &(String, Type)| match old.and_then(|old| old.find(name)) {
        Some(old) if given.get(name).is_none() && old.sql_type != *own => match cast::akin(own, &old.sql_type) {
            true => cast::fits(&ident(name), own, &old.sql_type),
            false => Ok(Some(format!("{} IS NULL", ident(name)))),
        },
        _ => Ok(None),
    };
    let tests = data.columns.iter().map(test).collect::<Result<Vec<_>>>()?;
    if tests.iter().all(Option::is_none) {
        return Ok(vec![true; tests.len()]);
    }
    let all =
        |test: &Option<String>| test.as_ref().map_or("true".into(), |test| format!("bool_and({test}) IS NOT false"));
    db.value(&format!("SELECT [{}] FROM {}", join(tests.iter().map(all), ", "), data.sql))
}

/// Checks that `data` can be added to `table` as it is. `fate` says what happens to a column that the data lacks.
pub fn check_adding(
    data: &Data,
    given: &ColumnTypes,
    table: &Definition,
    fate: &str,
    notes: &mut Vec<String>,
) -> Result<()> {
    let missing: Vec<_> = table.columns.iter().filter(|column| !data.has(&column.name)).collect();
    if let Some((name, _)) = data.columns.iter().find(|(name, _)| table.find(name).is_none()) {
        bail!(
            "the data has a column \"{name}\", and {} has none.{} Leave it out of the data, or add it with \
             evolve := true",
            table.name,
            nearest(name, missing.iter().map(|column| &column.name))
        );
    }
    for (name, given) in given.types.iter().filter(|(name, _)| data.has(name)) {
        let own = &table.column(name)?.sql_type;
        if own != given {
            bail!(
                "argument col_types: \"{name}\" is {own} in {}, and only mode 'overwrite' can make it {given}, or \
                 evolve := true if that is wider",
                table.name
            );
        }
    }
    for column in missing {
        let default = column.default.as_deref().unwrap_or("NULL");
        notes.push(format!("column \"{}\" is missing from the data: {fate} its default, {default}", column.name));
    }
    Ok(())
}

/// A file with no missing code in a column brings no column of codes for it, and the table's old codes must then go.
pub fn with_blank_codes(data: Data, table: &Definition) -> Data {
    let is_lacking = |column: &&ColumnDefinition| {
        let values = column.name.strip_suffix(MISSING_SUFFIX).filter(|_| column.sql_type.is("VARCHAR"));
        values.is_some_and(|values| data.has(values) && !data.has(&column.name))
    };
    let lacking =
        Vec::from_iter(table.columns.iter().filter(is_lacking).map(|own| (own.name.clone(), own.sql_type.clone())));
    let blanks = join(lacking.iter().map(|(name, _)| format!(", NULL::VARCHAR AS {}", ident(name))), "");
    let sql = if lacking.is_empty() { data.sql } else { format!("(SELECT *{blanks} FROM {})", data.sql) };
    Data { sql, columns: [data.columns, lacking].concat() }
}

/// `data` under the table's names and types. Reading it fails on a value that would change.
pub fn conform(data: &Data, table: &Definition) -> Result<Data> {
    let (mut select, mut columns) = (Vec::new(), Vec::new());
    for (name, own) in &data.columns {
        let ColumnDefinition { name: stored, sql_type, .. } = table.column(name)?;
        let value = cast::checked(name, &format!("data.{}", ident(name)), own, sql_type)?;
        select.push(format!("{value} AS {}", ident(stored)));
        columns.push((stored.clone(), sql_type.clone()));
    }
    Ok(Data { sql: format!("(SELECT {} FROM {} data)", join(select, ", "), data.sql), columns })
}

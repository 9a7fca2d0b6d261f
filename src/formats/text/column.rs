//! One column of a text file, read in a known form as a known type.

use super::forms::Form::{self, Boolean};
use crate::formats::reading::{Casts, Hold, Wanted};
use crate::host::{Connection, Result};
use crate::sql::types::{Family, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    Csv,
    /// It is text, whatever digits it holds. Only dates have no JSON type of their own.
    JsonString,
    JsonNumber,
}

/// A column of text in a file.
pub struct TextColumn {
    pub name: String,
    /// Its name in the scan.
    pub sql: String,
    /// In a sheet, whether the cell is a real number or date. It is then in DuckDB's form, whatever the others are in.
    pub real: Option<String>,
    pub wanted: Option<Wanted>,
    pub written: Written,
    pub casts: &'static dyn Casts,
}

impl TextColumn {
    /// Its text, where that shows how the author writes values.
    pub fn typed_in(&self) -> String {
        self.real
            .as_ref()
            .map_or_else(|| self.sql.clone(), |real| format!("CASE WHEN NOT {real} THEN {} END", self.sql))
    }

    pub fn matches(&self, form: Form) -> String {
        form.unless(self.real.as_deref(), |form| form.matches(&self.sql))
    }

    /// Its text as DuckDB would write it.
    fn standard(&self, form: Option<Form>, to: &Type) -> String {
        let standard = |form: Form| form.unless(self.real.as_deref(), |form| form.standard(&self.sql));
        form.or(to.is("BOOLEAN").then_some(Boolean)).map_or_else(|| self.sql.clone(), standard)
    }

    fn fits(&self, form: Option<Form>, to: &Type) -> Result<String> {
        let (x, standard) = (&self.sql, self.standard(form, to));
        let fits = self
            .casts
            .fits(&standard, &Type::text(), to)
            .map_err(|error| error.during(format!("column \"{}\"", self.name)))?;
        let fits = fits.unwrap_or("true".into());
        // Rewriting text of another form could give a valid, wrong value.
        Ok(match form.filter(|_| standard != *x) {
            Some(form) => format!("{x} IS NULL OR ({} AND {standard} IS NOT NULL AND {fits})", self.matches(form)),
            None => fits,
        })
    }

    fn refusal(&self, to: &Type) -> String {
        self.casts.refusal(
            &self.name,
            &self.sql,
            to,
            " If it stands for a missing value, name it in file_options := {null_text: ...}",
        )
    }

    pub fn value(&self, form: Option<Form>, to: &Type) -> Result<String> {
        if to.family() == Family::Text {
            return Ok(self.sql.clone());
        }
        let (x, fits, standard, refusal) = (&self.sql, self.fits(form, to)?, self.standard(form, to), self.refusal(to));
        Ok(format!("CASE WHEN {fits} THEN TRY_CAST({standard} AS {to}) WHEN trim({x}) <> '' THEN {refusal} END"))
    }
}

/// Where the file brings a fraction for whole numbers, or a time for dates, the type gives way.
pub fn widen(
    db: &Connection,
    scan: &str,
    columns: &[TextColumn],
    forms: &[Option<Form>],
    types: &mut [Type],
) -> Result<()> {
    let gives_way = |wanted: &Wanted| matches!(wanted.hold, Hold::Evolving | Hold::Replaceable);
    let is_loose = |&index: &usize| columns[index].wanted.as_ref().is_some_and(gives_way);
    let mut open: Vec<(usize, Type)> = (0..columns.len()).filter(is_loose).map(|at| (at, types[at].clone())).collect();
    loop {
        open.retain(|(index, _)| wider(&types[*index]).is_some());
        // A value that no wider type holds is an error in the table's own terms.
        let test = |(index, own): &(usize, Type)| {
            let (column, form, to) = (&columns[*index], forms[*index], &types[*index]);
            let others = std::iter::successors(wider(to), wider).map(|other| column.fits(form, &other));
            let (holds, could, x) =
                (column.fits(form, to)?, others.collect::<Result<Vec<_>>>()?.join(" OR "), &column.sql);
            Ok(format!(
                "count(CASE WHEN {holds} THEN NULL WHEN {could} THEN 1 WHEN trim({x}) <> '' THEN {} END) > 0",
                column.refusal(own)
            ))
        };
        if open.is_empty() {
            return Ok(());
        }
        let tests = open.iter().map(test).collect::<Result<Vec<_>>>()?;
        let mut too_narrow =
            db.value::<Vec<bool>>(&format!("SELECT [{}] FROM {}", tests.join(", "), scan))?.into_iter();
        open.retain(|_| too_narrow.next() == Some(true));
        for (index, _) in &open {
            types[*index] = wider(&types[*index]).unwrap_or_else(Type::text);
        }
    }
}

fn wider(than: &Type) -> Option<Type> {
    Some(Type::plain(match than.family() {
        Family::Integer if than.integer_bits()?.1 < 63 => "BIGINT",
        family if family.is_number() && !than.is("DOUBLE") => "DOUBLE",
        Family::Date => "TIMESTAMP",
        _ => return None,
    }))
}
